"""Swap the classes of a model's pooling modules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from torch import nn

from ._choice import is_beyond_pytorch
from ._modules import REPLACEMENTS

_Model = TypeVar("_Model", bound=nn.Module)

ORIGINALS: dict[type, type] = {ours: theirs for theirs, ours in REPLACEMENTS.items()}


def convert(model: _Model) -> _Model:
    """Give every pooling module of `model` pypool's class, in place, and return `model`.

    The modules stay the same objects, so hooks, sharing and ``state_dict`` are unchanged.
    Subclasses of PyTorch's modules, and calls of ``torch.nn.functional``, are left alone: `explain`
    lists them, and `patched` reaches them.

    Parameters
    ----------
    model : torch.nn.Module
        The model, which is changed in place.

    Returns
    -------
    model : torch.nn.Module
        The same object.

    See Also
    --------
    revert : Undoes the conversion.
    explain : Lists what was converted.
    patched : Reaches the calls that this leaves alone.

    Examples
    --------
    >>> model = torch.nn.Sequential(torch.nn.Conv2d(1, 4, 3), torch.nn.MaxPool2d(2))
    >>> type(pypool.torch.convert(model)[1])
    <class 'pypool.torch.MaxPool2d'>
    """
    return _swapped(model, REPLACEMENTS)


def revert(model: _Model) -> _Model:
    """Undo `convert`, in place, and return `model`, which then needs pypool no longer.

    A module with a padding or a learnt ``norm_type`` that PyTorch lacks is a ValueError, and
    nothing is changed.

    Parameters
    ----------
    model : torch.nn.Module
        The model, which is changed in place.

    Returns
    -------
    model : torch.nn.Module
        The same object.

    See Also
    --------
    convert : Gives the modules pypool's classes.

    Examples
    --------
    >>> type(pypool.torch.revert(pypool.torch.MaxPool2d(2)))
    <class 'torch.nn.modules.pooling.MaxPool2d'>
    """
    for name, module in checked(model).named_modules():
        if type(module) in ORIGINALS and is_beyond_pytorch(module):
            raise ValueError(f"{name or 'model'} is {module}, which PyTorch's class cannot run")
    return _swapped(model, ORIGINALS)


def checked(model: _Model) -> _Model:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    return model


def _swapped(model: _Model, classes: Mapping[type, type]) -> _Model:
    """Give each module of `model` the class that `classes` has for its own, and return `model`."""
    for module in checked(model).modules():
        if type(module) in classes:
            module.__class__ = classes[type(module)]
    return model
