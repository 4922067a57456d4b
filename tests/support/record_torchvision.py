"""Write torchvision.npz, with what torchvision's RoI operators give. It needs no pypool.

torchvision's wheels load only with the build of PyTorch that they were made for, so the tests
compare with this record.
"""

from pathlib import Path

import numpy as np
import torch

RECORD = Path(__file__).with_name("torchvision.npz")
CALLS = [
    ("roi_pool", (3, 0.5)),
    ("roi_pool", ((2, 4), 0.3)),
    ("roi_align", (3,)),
    ("roi_align", ((2, 4), 0.5, 2)),
    ("roi_align", (3, 0.3, -1, True)),
    ("roi_align", (2, 0.5, 3, True)),
]


def results(module, x, boxes):
    """Each call's result, and the gradient of half its sum of squares."""
    for number, (name, arguments) in enumerate(CALLS):
        cells = torch.tensor(x, requires_grad=True)
        if name == "roi_pool":
            cells = cells.where(cells < 1.5, torch.nan)
        y = getattr(module, name)(cells, torch.tensor(boxes), *arguments)
        yield f"y{number}", y.detach().numpy()
        yield f"dx{number}", torch.autograd.grad(y, cells, y.detach().clamp(-9))[0].numpy()


if __name__ == "__main__":
    import torchvision

    rng = np.random.default_rng(0)
    x = rng.standard_normal((2, 2, 9, 11), np.float32)
    corners, sides = rng.uniform(-8, 26, (30, 2)), rng.uniform(-2, 20, (30, 2))
    boxes = np.column_stack([rng.integers(2, size=30), corners, corners + sides]).astype("f4")
    boxes[:8], boxes[8:10, 3:] = boxes[:8].round(), boxes[8:10, 1:3]
    recorded = dict(results(torchvision.ops, x, boxes))
    np.savez_compressed(RECORD, x=x, boxes=boxes, version=torchvision.__version__, **recorded)
