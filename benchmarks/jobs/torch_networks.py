"""Networks with random weights, for the whole-model suites."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(800, 500), nn.ReLU(), nn.Linear(500, 10)),
    )


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.ReLU(True))


class _Inception(nn.Module):
    def __init__(self, inputs: int, *widths: int) -> None:
        super().__init__()
        single, before3, three, before5, five, pooled = widths
        self.branches = nn.ModuleList(
            [
                _convolution(inputs, single, 1),
                nn.Sequential(_convolution(inputs, before3, 1), _convolution(before3, three, 3)),
                nn.Sequential(_convolution(inputs, before5, 1), _convolution(before5, five, 5)),
                nn.Sequential(nn.MaxPool2d(3, 1, 1), _convolution(inputs, pooled, 1)),
            ]
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


def googlenet() -> nn.Module:
    """GoogLeNet's trunk, without its normalisation, dropout and auxiliary heads."""
    halve = partial(nn.MaxPool2d, 3, 2, ceil_mode=True)
    return nn.Sequential(
        *(_convolution(3, 64, 7, 2), halve()),
        *(_convolution(64, 64, 1), _convolution(64, 192, 3), halve()),
        _Inception(192, 64, 96, 128, 16, 32, 32),
        _Inception(256, 128, 128, 192, 32, 96, 64),
        halve(),
        _Inception(480, 192, 96, 208, 16, 48, 64),
        _Inception(512, 160, 112, 224, 24, 64, 64),
        _Inception(512, 128, 128, 256, 24, 64, 64),
        _Inception(512, 112, 144, 288, 32, 64, 64),
        _Inception(528, 256, 160, 320, 32, 128, 128),
        halve(),
        _Inception(832, 256, 160, 320, 32, 128, 128),
        _Inception(832, 384, 192, 384, 48, 128, 128),
        _classifier(1024),
    )


def _classifier(width: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000))


def _normalised(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _PoolFormerBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.pool = nn.GroupNorm(1, width), nn.AvgPool2d(3, 1, 1, False, False)
        wide = nn.Conv2d(width, 4 * width, 1), nn.GELU(), nn.Conv2d(4 * width, width, 1)
        self.mlp = nn.Sequential(nn.GroupNorm(1, width), *wide)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        x = x + self.pool(normed) - normed
        return torch.add(x, self.mlp(x))


def poolformer() -> nn.Module:
    """The four stages of PoolFormer-S12, with one block in each, and no layer scale."""
    return nn.Sequential(
        *(nn.Conv2d(3, 64, 7, 4, 2), _PoolFormerBlock(64)),
        *(nn.Conv2d(64, 128, 3, 2, 1), _PoolFormerBlock(128)),
        *(nn.Conv2d(128, 320, 3, 2, 1), _PoolFormerBlock(320)),
        *(nn.Conv2d(320, 512, 3, 2, 1), _PoolFormerBlock(512)),
        _classifier(512),
    )


class _UNetLevel(nn.Module):
    def __init__(self, inputs: int, width: int, below: int) -> None:
        super().__init__()
        self.down = nn.Sequential(_convolution(inputs, width, 3), _convolution(width, width, 3))
        self.inner = self.up = None
        if below:
            inner = _UNetLevel(width, 2 * width, below - 1)
            doubling = nn.ConvTranspose2d(2 * width, width, 2, 2)
            self.inner = nn.Sequential(nn.MaxPool2d(2), inner, doubling)
            self.up = nn.Sequential(
                _convolution(2 * width, width, 3), _convolution(width, width, 3)
            )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.down(x)
        if self.inner is not None and self.up is not None:
            y = self.up(torch.cat([y, self.inner(y)], 1))
        return y


def unet() -> nn.Module:
    """Four levels, of 16 to 128 channels, and ten classes for each pixel."""
    return nn.Sequential(_UNetLevel(3, 16, 3), nn.Conv2d(16, 10, 1))


class SPPF(nn.Module):
    """The spatial pyramid at the end of YOLOv5s's backbone."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow = _normalised(512, 256, 1).append(nn.SiLU(True))
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.mix = _normalised(1024, 512, 1).append(nn.SiLU(True))

    def forward(self, x: Tensor) -> Tensor:
        scales = [self.narrow(x)]
        for _ in range(3):
            scales.append(self.pool(scales[-1]))
        y: Tensor = self.mix(torch.cat(scales, 1))
        return y


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            *(_normalised(inputs, width, 1), nn.ReLU(True)),
            *(_normalised(width, width, 3, stride), nn.ReLU(True)),
            _normalised(width, 4 * width, 1),
        )
        same = inputs == 4 * width
        self.shortcut = nn.Identity() if same else _normalised(inputs, 4 * width, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu_(self.residual(x) + self.shortcut(x))


def resnet50() -> nn.Module:
    model, inputs = _normalised(3, 64, 7, 2).extend([nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]), 64
    for width, blocks, stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for block in range(blocks):
            model.append(_Bottleneck(inputs, width, 1 if block else stride))
            inputs = 4 * width
    return model.append(_classifier(inputs))


def training_step(model: nn.Module, x: Tensor) -> Callable[[], Any]:
    """The step gives the gradient of the first weights, which has passed through every pool."""
    weights = list(model.parameters())
    optimiser = torch.optim.SGD(weights, lr=1e-4)

    def step() -> Any:
        optimiser.zero_grad()
        model(x).square().mean().backward()
        optimiser.step()
        return weights[0].grad

    return step
