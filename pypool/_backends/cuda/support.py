"""What the CUDA kernels do not do."""

from __future__ import annotations

from ..._spec.operations import Operation, Options
from ..._spec.plan import Plan
from ..base import Arrays, Results

LACKING = {
    Operation.COUNT: "count_pool",
    Operation.VARIANCE: "var_pool and std_pool",
    Operation.QUANTILE: "quantile_pool and median_pool",
    Operation.MODE: "mode_pool",
}


def require_support(plan: Plan | None, options: Options, inputs: Arrays, results: Results) -> None:
    if plan is None:
        return
    missing, dtype = options.missing, inputs[0].dtype  # type: ignore[union-attr]
    lacking = {
        LACKING.get(options.operation): options.operation in LACKING,
        "masked input": len(results) > 2,
        "where": len(inputs) > 4,
        "nodata": missing.nodata is not None,
        "min_count": missing.min_count != 1,
        "fill": missing.fill is not None,
        "area_pool at a ratio that is not whole": plan.weighs_area,
        "pad_mode": plan.has_edges,
        "windows over more than 3 axes": len(plan.axes) > 3,
        f"dtype {dtype}": dtype.kind in "mMc",
    }
    for name, asked in lacking.items():
        if asked:
            raise NotImplementedError(f"the CUDA back end does not take {name}")
