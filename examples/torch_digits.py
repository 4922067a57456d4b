"""Train one network twice, with PyTorch's pooling and pypool's: python examples/torch_digits.py

It needs scikit-learn, for the digits that come with it.
"""

from __future__ import annotations

import copy

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

import pypool.torch

EPOCHS = 8
BATCH = 50
HELD_OUT = 297


def network() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, stride=2, padding=1)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.AvgPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 2 * 2, 10)),
    )


def train(model: nn.Module, images: Tensor, labels: Tensor) -> list[float]:
    """The mean loss of each epoch."""
    optimiser = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    curve = []
    for _ in range(EPOCHS):
        losses = []
        for batch, targets in zip(images.split(BATCH), labels.split(BATCH), strict=True):
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(model(batch), targets)
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        curve.append(sum(losses) / len(losses))
    return curve


def main() -> None:
    digits = load_digits()
    # In float32, a last-bit difference in a sum can flip a ReLU, and the two runs drift apart.
    images = torch.tensor(digits.images / 16, dtype=torch.float64).unsqueeze(1)
    labels = torch.tensor(digits.target)
    torch.manual_seed(0)
    original = network().double()
    converted = copy.deepcopy(original)

    theirs = train(original, images[HELD_OUT:], labels[HELD_OUT:])
    # A model from pypool.torch.convert would leave images this small to PyTorch.
    with pypool.torch.patched():
        print(pypool.torch.explain(converted, images[:BATCH]))
        ours = train(converted, images[HELD_OUT:], labels[HELD_OUT:])
    print("epoch   PyTorch    pypool")
    for epoch, losses in enumerate(zip(theirs, ours, strict=True), 1):
        print(f"{epoch:5}  {losses[0]:.6f}  {losses[1]:.6f}")
    torch.testing.assert_close(ours, theirs, rtol=1e-7, atol=0)

    with torch.no_grad():
        right = converted(images[:HELD_OUT]).argmax(1) == labels[:HELD_OUT]
    print(f"Accuracy on held-out digits: {right.double().mean():.1%}")


if __name__ == "__main__":
    main()
