"""A model of every pypool.torch module, and the part of record.py that stores it."""

import io
import zipfile

import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

import pypool.torch


def _modules(rank):
    def make(name, *args, **options):
        return getattr(pypool.torch, f"{name}{rank}d")(*args, **options)

    divisor = {"divisor_override": 5} if rank == 3 else {}
    return nn.ModuleList(
        [
            make("MaxPool", 3, 2, 1, return_indices=True),
            make("MaxUnpool", 3, 2, 1),
            make("MaxPool", 2, 2, 1, dilation=2, ceil_mode=True),
            make("AvgPool", 3, 2, 1, ceil_mode=True, count_include_pad=rank == 2, **divisor),
            make("AdaptiveMaxPool", (3, 2, 1)[:rank]),
            make("AdaptiveAvgPool", (3, 1, 2)[:rank]),
        ]
    )


def outputs(modules, x):
    """`modules` has a list for each rank, and `x` is a batch of volumes."""
    results = []
    for (pool, unpool, *others), part in zip(modules, (x.flatten(2), x[:, 0], x), strict=True):
        results += [unpool(*pool(part)), *(module(part) for module in others)]
    return results


class _Model(nn.Module):
    def __init__(self, modules):
        super().__init__()
        self.ranks = modules

    def forward(self, x):
        return outputs(self.ranks, x)


def _derivatives(x):
    """The first and second ones, which put the backward operators into a graph."""
    x = x.detach().requires_grad_()
    pool, unpool, *others = _modules(2)
    loss = sum(y.square().sum() for y in (unpool(*pool(x)), *(module(x) for module in others)))
    (first,) = torch.autograd.grad(loss, x, create_graph=True)
    return first.detach(), *torch.autograd.grad(first.square().sum(), x)


def export(path, model, x, **options):
    program = torch.export.export(model, (x,), **options)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # it names the files of the recording machine
    saved = io.BytesIO()
    torch.export.save(program, saved)
    with zipfile.ZipFile(saved) as plain, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as small:
        for name in plain.namelist():
            small.writestr(name, plain.read(name))


def record(folder):
    x = torch.rand(3, 2, 3, 3, 5, generator=torch.Generator().manual_seed(0))
    images = x[:1, 0].clone().contiguous(memory_format=torch.channels_last)
    modules = nn.ModuleList(map(_modules, (1, 2, 3)))
    torch.save(modules, folder / "modules.pt")
    batch = {0: torch.export.Dim("batch", max=100)}
    export(folder / "forward.pt2", _Model(modules), x[:2].clone(), dynamic_shapes=[batch])
    export(folder / "derivatives.pt2", make_fx(_derivatives, tracing_mode="fake")(images), images)
    leaf = x.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(sum(y.square().sum() for y in outputs(modules, leaf)), leaf)
    results = {"x": x, "outputs": outputs(modules, x), "gradient": gradient}
    results |= {"images": images, "derivatives": _derivatives(images)}
    torch.save(results, folder / "results.pt")
