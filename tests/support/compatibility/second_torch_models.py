"""A model of all 18 modules, with the paddings, `where` and learnt norms that PyTorch lacks.

Those options also keep pypool's operators in the exported program.
"""

import pickle

import torch
from compatibility.torch_models import export
from torch import nn

import pypool.torch


def _modules(rank):
    def make(name, *args, **options):
        return getattr(pypool.torch, f"{name}{rank}d")(*args, **options)

    return nn.ModuleList(
        [
            make("MaxPool", 3, 3, "same", return_indices=True),
            make("MaxUnpool", 3, 3, "same"),
            make("MaxPool", 2, 3, [(0, 1)] * rank, dilation=2, ceil_mode=True),
            make("LPPool", nn.Parameter(torch.tensor(2.5)), 2, 3, True, padding=1),
            make("AvgPool", 2, 3, "causal", count_include_pad=False),
            make("AdaptiveMaxPool", (2, 1, 2)[:rank]),
            make("AdaptiveAvgPool", (2, 1, 2)[:rank]),
        ]
    )


def outputs(modules, x):
    """`modules` has a list for each rank, and `x` is a batch of volumes."""
    results = []
    for (pool, unpool, dilated, *others), part in zip(
        modules, (x[:, 0, 0], x[:, 0], x), strict=True
    ):
        results += [unpool(*pool(part)), dilated(part)]
        results += [module(part, where=part[:, :1] > 0.2) for module in others]
    return results


class _Model(nn.Module):
    def __init__(self, modules):
        super().__init__()
        self.ranks = modules

    def forward(self, x):
        return outputs(self.ranks, x)


def record(folder):
    x = torch.rand(2, 2, 3, 3, 5, generator=torch.Generator().manual_seed(0))
    modules = nn.ModuleList(map(_modules, (1, 2, 3)))
    torch.save(modules, folder / "modules.pt")
    export(folder / "forward.pt2", _Model(modules), x)
    leaf = x.clone().requires_grad_()
    loss = sum(y.square().sum() for y in outputs(modules, leaf))
    gradient, *of_norms = torch.autograd.grad(loss, [leaf, *modules.parameters()])
    results = {"x": x, "outputs": [y.detach() for y in outputs(modules, x)], "gradient": gradient}
    torch.save(results | {"gradients of norm_type": of_norms}, folder / "results.pt")
    entries = pypool.torch.explain(nn.Sequential(pypool.torch.MaxPool2d(2), nn.AvgPool2d(2)))
    (folder / "torch_explanation.pickle").write_bytes(pickle.dumps(entries, 4))
