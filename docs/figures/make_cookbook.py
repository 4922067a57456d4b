"""Draw the cookbook's pictures beside this file, from the arrays that its recipes make.

Run it from the root of the repository. It needs matplotlib.
"""

import doctest
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import pypool

HERE = Path(__file__).resolve().parent
Panels = dict[str, NDArray[Any]]  # pictures by their titles


def run_recipes() -> dict[str, Any]:
    """Run the cookbook's code, and give its variables."""
    variables: dict[str, Any] = {}
    page = (HERE.parent / "cookbook.md").read_text(encoding="utf-8")
    for example in doctest.DocTestParser().get_examples(page):
        exec(example.source, variables)
    return variables


def draw(name: str, panels: Panels, **colours: Any) -> None:
    figure = Figure(figsize=(3 * len(panels), 3.3), layout="constrained")
    for axes, (title, picture) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.imshow(picture, **{"cmap": "gray", "interpolation": "nearest", **colours})
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(HERE / f"{name}.png", dpi=90)


def pooled_and_unpooled(photo: NDArray[np.uint8]) -> Panels:
    face = pypool.global_avg_pool(photo[24:88, 80:144], axes=2, keepdims=False, dtype=np.uint8)
    pooled, mask = pypool.max_pool(face, 2, return_mask=True)
    unpooled = pypool.max_unpool(pooled, mask, face.shape, 2)
    panels = {"input": face, "max_pool": pooled, "max_unpool": unpooled}
    return {f"{name}: {len(cells)} x {len(cells)}": cells for name, cells in panels.items()}


def main() -> None:
    variables = run_recipes()

    def named(*names: str) -> Panels:
        return {name: variables[name] for name in names}

    draw("pool_unpool", pooled_and_unpooled(variables["photo"]), vmin=0, vmax=255)
    draw("tophat", named("slide", "background", "tophat"))
    draw("position", named("terrain", "position"), cmap="cividis")
    draw("gaps", named("holed", "smooth"), vmin=0, vmax=255)
    original = np.dstack([variables["colours"], variables["alpha"]])
    plain = pypool.avg_pool(original, **variables["blocks"])
    draw("thumbnail", {"input": original, "plain means": plain, **named("thumbnail")})


if __name__ == "__main__":
    main()
