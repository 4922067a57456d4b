"""Draw the cookbook's figure, pool_unpool.png, beside this file. It needs matplotlib."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import pypool

HERE = Path(__file__).resolve().parent
KERNEL = 2


def main() -> None:
    photo = np.load(HERE.parent.parent / "examples" / "astronaut.npy")
    face = pypool.global_avg_pool(photo[24:88, 80:144], axes=2, keepdims=False, dtype=np.uint8)
    pooled, mask = pypool.max_pool(face, KERNEL, return_mask=True)
    unpooled = pypool.max_unpool(pooled, mask, face.shape, KERNEL)

    figure = Figure(figsize=(9, 3.3), layout="constrained")
    panels = {"input": face, "max_pool": pooled, "max_unpool": unpooled}
    for axes, (title, picture) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axes.imshow(picture, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
        axes.set_title(f"{title}: {picture.shape[0]} x {picture.shape[1]}")
        axes.set_axis_off()
    figure.savefig(HERE / "pool_unpool.png", dpi=100)


if __name__ == "__main__":
    main()
