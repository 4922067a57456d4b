"""Statistics, missing cells and edges give the same bits from C as from Python."""

import math

import numpy as np
import pytest
from embed import pinned
from embed.relay import Refused
from hypothesis import given
from shaped_windows import shaped, with_footprint
from statistic_checks import LAYERS, NAMES, function_for, problems
from strategies import DTYPES, cases

import pypool

OPERATIONS = {"avg": "average", "var": "variance", "std": "deviation", "median": "quantile"}
DENSE = cases(cells=1000, widest=30).filter(lambda case: case.order is None)


def kernel_fields(kernel):
    if isinstance(kernel, np.ndarray):
        return {"kernel": kernel.shape, "footprint": kernel}
    return {
        "kernel": tuple(entry if isinstance(entry, int) else len(entry) for entry in kernel),
        "kernel_weights": [getattr(entry, "values", None) for entry in kernel],
    }


def fields_of(name, x, window, options, result_dtype):
    axes, padding = window["axes"], window["padding"]
    modes = window.get("pad_mode")
    modes = modes if isinstance(modes, tuple) else (modes,) * len(axes)
    fields = {
        "operation": OPERATIONS.get(name, name),
        "dtype": x.dtype,
        "output_dtype": options.get("dtype"),
        "rank": len(axes),
        "outer": math.prod(x.shape[: axes[0]]),
        "inner": math.prod(x.shape[axes[-1] + 1 :]),
        "input_shape": x.shape[axes[0] : axes[-1] + 1],
        "pad_mode": tuple(pinned.CONSTANTS[f"PAD_{mode or 'absent'}".upper()] for mode in modes),
        "nan_policy": "nan_" + options["nan_policy"],
        "takes_where": "where" in options,
        "mask": "compact_mask" if name in ("max", "min") else None,
    }
    fields |= {key: window[key] for key in ("stride", "dilation")}
    fields |= kernel_fields(window["kernel"])
    fields["weights_dtype"] = options["weights"].dtype if "weights" in options else None
    own = ("count_include_pad", "divisor", "ddof", "q", "method", "ties", "min_count")
    fields |= {key: options.get(key) for key in own}
    if isinstance(padding, str):
        fields["size_rule"] = padding.replace("valid", "floor")
    else:
        fields["pad_before"], fields["pad_after"] = zip(*padding, strict=True)
        fields["size_rule"] = "ceil" if window["ceil_mode"] else "floor"
    cells = {
        "nodata": x.dtype,
        "fill": result_dtype,
        **({"pad_value": x.dtype} if "constant" in modes else {}),
    }
    given = window | options
    return fields | {
        k: np.array(given[k]).astype(t) for k, t in cells.items() if given.get(k) is not None
    }


@np.errstate(invalid="ignore")
def check_same_bits(planned, problem):
    name, x, window, options = problem.arguments()
    y = function_for(name, window)(x, **window, **options)
    plan = planned(**fields_of(name, x, window, options, y.dtype))
    arrays = {key: options.pop(key, None) for key in ("where", "weights")}
    where, weights = (
        None if array is None else np.broadcast_to(array, x.shape).copy()
        for array in arrays.values()
    )
    if weights is not None:
        values, mask = plan.forward_weighted(x, where, weights), None
    else:
        values, mask = plan.forward(x) if where is None else plan.forward_where(x, where)
    np.testing.assert_array_equal(
        values.view(f"u{y.itemsize}")[values == values],
        y.ravel().view(f"u{y.itemsize}")[y.ravel() == y.ravel()],
    )
    if name in LAYERS and "float" in y.dtype.name:
        layer, dy = getattr(pypool, LAYERS[name])(**window, **options), np.ones_like(y)
        layer(x, **{key: array for key, array in arrays.items() if array is not None})
        if weights is not None:
            dx = plan.backward_weighted(dy, x, where, weights)
        elif where is None:
            dx = plan.backward(dy, x.shape, mask, x)
        else:
            dx = plan.backward_where(dy, mask, x, where)
        np.testing.assert_allclose(dx.astype(float), layer.backward(dy).astype(float), 1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_the_same_bits(planned, name):
    given(problems([name], DENSE, DTYPES))(lambda problem: check_same_bits(planned, problem))()


@pytest.mark.parametrize(
    "drawn",
    [with_footprint(problems(NAMES, DENSE)), shaped(problems(["avg", "sum"], DENSE))],
    ids=["footprints", "weights"],
)
def test_the_same_bits_in_shaped_windows(planned, drawn):
    given(drawn)(lambda problem: check_same_bits(planned, problem))()


BYTES = {"dtype": np.dtype("u1"), "input_shape": (4, 4), "kernel": (2, 2)}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"operation": "quantile", "q": 1.5}, "q must be between 0 and 1, not 1.5"),
        ({"q": 0.25}, "q is 0.25, but does not apply"),
        ({"operation": "mode", "ties": 2}, "ties must be between 0 and 1"),
        ({"operation": "lp", "pad_mode": (2,)}, r"pad_mode\[0\] is 2, but does not apply"),
        ({"pad_mode": (6,)}, r"pad_mode\[0\] must be between 0 and 5"),
        ({"pad_value": np.uint8(1)}, "pad_value != NULL is 1, but does not apply"),
        ({"size_rule": "caffe", "nodata": np.uint8(1)}, "nodata != NULL is 1, but does not apply"),
        ({"footprint": np.zeros(4, bool)}, "all 4 entries of the footprint are 0"),
        ({"operation": "lp", "footprint": np.ones(4, bool)}, "footprint.* does not apply"),
        ({"kernel_weights": [np.ones(2)]}, r"kernel_weights\[0\].* does not apply"),
        ({"weights_dtype": np.dtype("f4")}, "weights_dtype.* does not apply"),
        (
            {"operation": "average", "kernel_weights": [np.array([1.0, -1])]},
            "an average takes no negative kernel_weights",
        ),
        (
            {"operation": "sum", "kernel_weights": [None, np.array([1, np.nan])]},
            r"kernel_weights\[1\]\[1\] is nan",
        ),
        ({"min_count": 2}, "set fill or nodata"),
        ({"takes_where": 1}, "set fill or nodata"),
        (
            {"operation": "average", "output_dtype": np.dtype("i1"), "nodata": np.uint8(255)},
            "nodata is 255, which output_dtype cannot hold",
        ),
        (
            {"operation": "quantile", "kernel": (10**5, 10**5), "size_rule": "same"},
            "TOO_LARGE: with this kernel and padding",
        ),
    ],
)
def test_refusals(planned, fields, message):
    with pytest.raises(Refused, match=message):
        planned(**BYTES | fields)


def test_where_needs_its_own_plan_and_call(planned):
    x, where = np.ones((4, 4), "u1"), np.ones((4, 4), bool)
    plan = planned(**BYTES, takes_where=1, fill=np.uint8(0))
    with pytest.raises(Refused, match="WRONG_PLAN"):
        plan.forward(x)
    with pytest.raises(Refused, match="where is NULL"):
        plan.forward_where(x, None)
    with pytest.raises(Refused, match="WRONG_PLAN"):
        planned(**BYTES).forward_where(x, where)


def test_weights_need_their_own_plan_and_call_and_are_checked(planned):
    x, weights = np.ones((4, 4), "u1"), np.ones((4, 4))
    plan = planned(**BYTES, operation="average", weights_dtype=weights.dtype)
    with pytest.raises(Refused, match="WRONG_PLAN"):
        plan.forward(x)
    with pytest.raises(Refused, match="weights is NULL"):
        plan.forward_weighted(x, None, None)
    with pytest.raises(Refused, match="WRONG_PLAN"):
        planned(**BYTES, operation="average").forward_weighted(x, None, weights)
    weights[1, 2] = -1
    with pytest.raises(Refused, match=r"BAD_INPUT: .*weights\[6\]"):
        plan.forward_weighted(x, None, weights)


def test_integers_have_no_nan_to_omit_from_a_gradient(planned):
    x, dy = np.full((4, 4), 200, "u1"), np.ones((2, 2))
    plan, layer = (
        planned(**BYTES, operation="average", nan_policy="nan_omit"),
        pypool.AvgPool(2, nan_policy="omit"),
    )
    layer(x)
    assert {*plan.backward(dy, x.shape, x=x).flat, *layer.backward(dy).flat} == {0.25}


def test_the_first_struct_ends_before_the_later_fields(planned):
    assert planned(**BYTES, struct_size=264, min_count=-5, takes_where=9).output_shape == (2, 2)


def test_gaps_follow_the_rules_of_python(planned):
    def forward(x, **fields):
        plan = planned(dtype=x.dtype, rank=1, input_shape=x.shape, kernel=(2,), **fields)
        return plan.forward(x)[0].tolist()

    spoilt, rounded = np.float32([1, 1, 100, np.nan]), {"output_dtype": np.dtype("i2")}
    with pytest.raises(Refused, match=r"BAD_INPUT: y\[1\] does not fit .* it is NaN: set fill"):
        forward(spoilt, operation="average", **rounded)
    assert forward(spoilt, operation="average", **rounded, fill=np.int16(-1)) == [1, -1]
    cells, nodata = np.uint8([255, 255, 200, 55]), np.uint8(255)
    with pytest.raises(Refused, match=r"BAD_INPUT: the sum y\[1\] equals nodata.*set fill"):
        forward(cells, operation="sum", nodata=nodata)
    assert forward(cells, operation="sum", nodata=nodata, fill=np.uint64(0)) == [0, 255]
    deviations = forward(cells, operation="deviation", nodata=nodata)
    np.testing.assert_array_equal(deviations, [np.nan, 72.5])
