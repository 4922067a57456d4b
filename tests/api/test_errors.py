"""Bad input gets an exception of the right class that names the argument and the numbers."""

import re

import numpy as np
import pytest

import pypool

X = np.ones((4, 6), np.float32)
Y, MASK = np.ones((2, 3), np.float32), np.array([[0, 2, 4], [12, 14, 16]], np.int32)

SLIDING_CALLS = {
    "max_pool": lambda **window: pypool.max_pool(X, **window),
    "min_pool": lambda **window: pypool.min_pool(X, **window),
    "avg_pool": lambda **window: pypool.avg_pool(X, **window),
    "lp_pool": lambda **window: pypool.lp_pool(X, **window),
    "stochastic_pool": lambda **window: pypool.stochastic_pool(X, **window),
    "max_pool_backward": lambda **window: pypool.max_pool_backward(Y, MASK, X.shape, **window),
    "avg_pool_backward": lambda **window: pypool.avg_pool_backward(Y, X.shape, **window),
    "max_unpool": lambda **window: pypool.max_unpool(Y, MASK, X.shape, **window),
    "output_shape": lambda **window: pypool.output_shape(X.shape, **window),
    "MaxPool": lambda **window: pypool.MaxPool(**window)(X),
}


@pytest.mark.parametrize(
    ("window", "error", "message"),
    [
        ({"kernel": 5}, ValueError, r"axis 0 \(length 4, kernel 5.* no output"),
        ({"kernel": (2, 4), "dilation": 2}, ValueError, "axis 1 .* spans 7 cells"),
        ({"kernel": 0}, ValueError, "kernel .* not 0"),
        ({"kernel": ()}, ValueError, r"kernel \(\)"),
        ({"kernel": (2, 2, 2)}, ValueError, r"kernel \(2, 2, 2\) .* \(4, 6\)"),
        ({"kernel": 2.0}, TypeError, "kernel .* not 2.0"),
        ({"kernel": True}, TypeError, "kernel .* not True"),
        ({"kernel": None}, TypeError, "kernel .* not None"),
        ({"kernel": "2"}, TypeError, "kernel .* not '2'"),
        ({"stride": 0}, ValueError, "stride .* not 0"),
        ({"stride": (1, -1)}, ValueError, "stride .* not -1"),
        ({"stride": (1, 1, 1)}, ValueError, "stride has 3 entries"),
        ({"dilation": 0}, ValueError, "dilation .* not 0"),
        ({"padding": -1}, ValueError, "padding .* not -1"),
        ({"padding": 2}, ValueError, "axis 0 .* window 0 falls in the padding"),
        ({"padding": (0, (0, 2))}, ValueError, "axis 1 .* window 3 falls in the padding"),
        ({"padding": (1,)}, ValueError, "padding has 1 entries"),
        ({"padding": (0, (1, 1, 1))}, ValueError, r"padding entry \(1, 1, 1\)"),
        ({"padding": "full"}, ValueError, "padding .*'same'.* not 'full'"),
        ({"padding": 0.5}, TypeError, "padding .* not 0.5"),
        ({"ceil_mode": "no"}, TypeError, "ceil_mode .* not 'no'"),
        ({"axes": ()}, ValueError, r"axes \(\)"),
        ({"axes": (0, 2)}, ValueError, r"axes \(0, 2\) .* \(4, 6\)"),
        ({"axes": (1, 0)}, ValueError, r"axes \(1, 0\) .* increasing"),
        ({"axes": (1, -1)}, ValueError, r"axes \(1, -1\) .* distinct"),
        ({"axes": (0.0,)}, TypeError, "axes .* not 0.0"),
    ],
)
def test_bad_windows(window, error, message):
    for call in SLIDING_CALLS.values():
        call(kernel=2)  # so that a cached plan cannot hide a value that merely equals a good one
        with pytest.raises(error, match=message):
            call(**{"kernel": 2, **window})


@pytest.mark.parametrize(
    "pool",
    [
        lambda x: pypool.max_pool(x, 1),
        lambda x: pypool.adaptive_avg_pool(x, 1),
        pypool.global_max_pool,
    ],
    ids=["sliding", "adaptive", "global"],
)
@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (np.ones((2, 2, 2)), ValueError, r"\(2, 2, 2\) are ambiguous.*axes=\(0, 1\) for \(H, W, C"),
        (np.ones((2,) * 5), ValueError, "ambiguous.*axes="),
        (np.ones((2, 0)), ValueError, "axis 1 .* length 0"),
        (3.0, ValueError, r"shape \(\)"),
        ([[1, 2], [3]], ValueError, "x is not an array"),
        pytest.param(
            *(np.ones(2, np.longdouble), TypeError, "x has dtype float128"),
            marks=pytest.mark.skipif(not hasattr(np, "float128"), reason="longdouble is float64"),
        ),
        (np.ones(2, object), TypeError, "x has dtype object"),
        (np.array(["a"]), TypeError, "x has dtype <U1"),
        (np.zeros(2, "f4,f4"), TypeError, "x has dtype"),
        (None, TypeError, "x is None, which is not an array"),
    ],
)
def test_bad_inputs(pool, x, error, message):
    with pytest.raises(error, match=message):
        pool(x)


@pytest.mark.parametrize(
    ("pool", "options", "error", "message"),
    [
        ("max", {"nan_policy": "raise"}, ValueError, "nan_policy .* not 'raise'"),
        ("max", {"return_mask": "yes"}, TypeError, "return_mask .* not 'yes'"),
        ("max", {"return_mask": True, "mask_dtype": bool}, TypeError, "mask_dtype .* not bool"),
        ("max", {"return_mask": True, "mask_dtype": "tiny"}, TypeError, "mask_dtype .* 'tiny'"),
        ("max", {"device": "gpu"}, ValueError, "device .* not 'gpu'"),
        ("max", {"device": 0}, TypeError, "device .* not 0"),
        ("max", {"out": np.empty((3, 2), "f4")}, ValueError, r"out has shape \(3, 2\).*\(2, 3\)"),
        ("max", {"out": np.empty((2, 3))}, TypeError, "out has dtype float64.* float32"),
        ("max", {"out": np.broadcast_to(Y, (2, 3))}, ValueError, "out is read-only"),
        ("max", {"out": bytearray(24)}, TypeError, "out must be .* not bytearray"),
        ("max", {"out": (Y, MASK)}, TypeError, "out must be an array without return_mask"),
        ("max", {"return_mask": True, "out": (Y,)}, ValueError, "pair, not 1 entries"),
        ("max", {"return_mask": True, "out": (Y, Y)}, TypeError, r"out\[1\] has dtype float32"),
        ("max", {"return_mask": True, "out": (Y, Y.view("i4"))}, ValueError, "out.* overlap"),
        ("avg", {"divisor": 0}, ValueError, "divisor .* 0"),
        ("avg", {"divisor": np.nan}, ValueError, "divisor .* not nan"),
        ("avg", {"divisor": "4"}, TypeError, "divisor .* not '4'"),
        ("avg", {"count_include_pad": None}, TypeError, "count_include_pad .* not None"),
        ("avg", {"dtype": complex}, TypeError, "dtype .* not complex128"),
        ("lp", {"p": 0.5}, ValueError, "p .* not 0.5"),
        ("lp", {"p": np.inf}, ValueError, "p .* not inf"),
        ("stochastic", {"rng": -1}, ValueError, "rng -1"),
        ("stochastic", {"rng": "seed"}, TypeError, "rng 'seed'"),
        ("stochastic", {"training": False, "return_mask": True}, ValueError, "training=True"),
    ],
)
def test_bad_options(pool, options, error, message):
    with pytest.raises(error, match=message):
        getattr(pypool, f"{pool}_pool")(X, 2, **options)


@pytest.mark.parametrize(
    ("mask_dtype", "cells"), [("int8", 128), ("uint8", 256), ("float16", 2049), ("int16", 2**15)]
)
def test_a_mask_type_must_hold_the_last_index(mask_dtype, cells):
    options = {"return_mask": True, "mask_dtype": mask_dtype}
    assert pypool.global_max_pool(np.arange(cells), **options)[1].tolist() == [cells - 1]
    with pytest.raises(ValueError, match=f"mask_dtype {mask_dtype} .* reach {cells}"):
        pypool.global_max_pool(np.arange(cells + 1), **options)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"dy": Y.T}, ValueError, r"dy has shape \(3, 2\).*\(2, 3\)"),
        ({"dy": MASK}, TypeError, "dy has dtype int32.* floating"),
        ({"mask": MASK[:1]}, ValueError, r"mask has shape \(1, 3\).*\(2, 3\)"),
        ({"mask": None}, TypeError, "mask .* not None"),
        ({"mask": MASK > 0}, TypeError, "mask has dtype bool"),
        ({"mask": MASK[::-1]}, ValueError, r"mask\[0, 0\] is 12, .* window"),
        ({"input_shape": (4, 8)}, ValueError, r"dy has shape \(2, 3\).*\(2, 4\)"),
        ({"input_shape": (4, -6)}, ValueError, "input_shape .* not -6"),
        ({"input_shape": X}, TypeError, "input_shape must be an integer"),
        ({"out": Y}, ValueError, r"out has shape \(2, 3\).*\(4, 6\)"),
    ],
)
def test_bad_backward_arguments(changes, error, message):
    with pytest.raises(error, match=message):
        pypool.max_pool_backward(
            **{"dy": Y, "mask": MASK, "input_shape": X.shape, "kernel": 2, **changes}
        )


def test_the_first_bad_mask_entry_is_named_at_any_thread_count(set_threads):
    dy, mask = pypool.max_pool(np.ones((8, 16, 100, 100), np.float32), 2, return_mask=True)
    mask[3, 5, 7, 9:] = mask[7] = 10_000
    for count in (1, 4):
        set_threads(count)
        with pytest.raises(ValueError, match=r"mask\[3, 5, 7, 9\] is 10000"):
            pypool.max_pool_backward(dy, mask, (8, 16, 100, 100), 2)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"op": "mean"}, ValueError, "op .* not 'mean'"),
        ({"arrays": [X]}, ValueError, "two or more arrays, not 1"),
        ({"arrays": X}, TypeError, "arrays must be a list"),
        ({"arrays": [X, X[:1]]}, ValueError, r"arrays\[1\] has shape \(1, 6\).*\(4, 6\)"),
        ({"arrays": [X, X.astype(float)]}, TypeError, r"arrays\[1\] has dtype float64"),
        ({"coeffs": [1]}, ValueError, "coeffs has 1 entries for 2"),
        ({"coeffs": 2}, TypeError, "coeffs must be a sequence"),
        ({"coeffs": [1, np.inf]}, ValueError, "coeffs .* not inf"),
        ({"op": "prod", "coeffs": [1, 1]}, ValueError, "coeffs apply only to op 'sum'"),
        ({"return_mask": True}, ValueError, "return_mask applies only to op 'max'"),
    ],
)
def test_bad_eltwise_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        pypool.eltwise(**{"op": "sum", "arrays": [X, X], **arguments})


SHARED = np.empty_like(X)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"mask": np.full(X.shape, 2)}, ValueError, r"mask\[0, 0\] is 2, .* 2 inputs"),
        ({"out": [SHARED]}, ValueError, "out has 1 entries for 2"),
        ({"out": SHARED}, TypeError, "out must be a list"),
        ({"out": [SHARED, SHARED]}, ValueError, "out.* overlap"),
    ],
)
def test_bad_eltwise_backward_arguments(arguments, error, message):
    layer = pypool.Eltwise("max")
    layer([X, X])
    with pytest.raises(error, match=message):
        layer.backward(X, **arguments)


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        (pypool.MaxPool, {"kernel": 0}),
        (pypool.AvgPool, {"kernel": 2, "divisor": 0}),
        (pypool.LpPool, {"kernel": 2, "p": 0}),
        (pypool.StochasticPool, {"kernel": 2, "rng": -1}),
        (pypool.AdaptiveMaxPool, {"output_size": 0}),
        (pypool.Eltwise, {"op": "min"}),
    ],
)
def test_a_layer_refuses_bad_parameters_when_it_is_made(kind, parameters):
    with pytest.raises(ValueError, match=f"^{list(parameters)[-1]} "):
        kind(**parameters)


@pytest.mark.parametrize(
    ("count", "error"), [(0, ValueError), (10**6, ValueError), (1.5, TypeError)]
)
def test_bad_thread_counts(count, error):
    with pytest.raises(error, match=f"count .* not {count}"):
        pypool.set_num_threads(count)


@pytest.mark.parametrize(
    ("window", "remedy"),
    [
        ({"stride": "same"}, "write padding='same', and add stride=1"),
        ({"stride": "VALID"}, "write padding='valid'"),
        ({"stride": "nearest"}, "write padding='same', pad_mode='edge', and add stride=1"),
        ({"stride": np.mean}, "such as avg_pool"),
        ({"padding": "reflect"}, "write padding='same', pad_mode='reflect' .*'symmetric' here"),
        ({"padding": "wrap"}, "write padding='same', pad_mode='wrap'"),
        ({"padding": "zeros"}, "write padding='same', pad_mode='constant'"),
        ({"padding": "SAME"}, "write padding='same'$"),
        ({"padding": "SAME_UPPER"}, "write padding='same'$"),
        ({"padding": "full"}, "the kernel minus 1"),
        ({"padding": None}, "write padding=0"),
        ({"padding": ("same", "valid")}, "write it once"),
        ({"kernel": np.ones((3, 2))}, "pass kernel != 0"),
        ({"kernel": "3D"}, "write the number of cells"),
        ({"kernel": np.timedelta64(3, "D")}, "write the number of cells"),
        ({"axes": "channels_last"}, r"axes=\(1, 2\) for channels-last"),
        ({"axes": (-1, -2)}, r"write axes=\(0, 1\)"),
    ],
)
def test_a_window_as_other_libraries_take_it_gets_a_remedy(window, remedy):
    for call in SLIDING_CALLS.values():
        with pytest.raises((TypeError, ValueError), match=remedy):
            call(**{"kernel": 2, **window})


# The series 1 2 3, as each mode of scipy.ndimage, PyTorch or OpenCV pads it by two positions.
@pytest.mark.parametrize(
    ("mode", "padded"),
    [
        ("nearest", [1, 1, 1, 2, 3, 3, 3]),
        ("replicate", [1, 1, 1, 2, 3, 3, 3]),
        ("mirror", [3, 2, 1, 2, 3, 2, 1]),
        ("REFLECT_101", [3, 2, 1, 2, 3, 2, 1]),
        ("grid-mirror", [2, 1, 1, 2, 3, 3, 2]),
        ("grid-wrap", [2, 3, 1, 2, 3, 1, 2]),
        ("circular", [2, 3, 1, 2, 3, 1, 2]),
        ("grid-constant", [0, 0, 1, 2, 3, 0, 0]),
        ("zeros", [0, 0, 1, 2, 3, 0, 0]),
    ],
)
def test_the_advised_pad_mode_pads_as_the_foreign_one_does(mode, padded):
    with pytest.raises(ValueError, match="write pad_mode=") as refusal:
        pypool.sum_pool([1, 2, 3], 1, 1, 2, pad_mode=mode)
    advised = re.search(r"write pad_mode='(\w+)'", str(refusal.value))[1]
    assert pypool.sum_pool([1, 2, 3], 1, 1, 2, pad_mode=advised).tolist() == padded


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (
            lambda: pypool.max_pool(X, 2, pad_mode="mirror"),
            "ndimage calls 'reflect' is 'symmetric'",
        ),
        (lambda: pypool.max_pool(X, 2, pad_mode="same"), "write padding='same'"),
        (lambda: pypool.max_pool(X, 2, nan_policy="skip"), "write nan_policy='omit'"),
        (lambda: pypool.max_pool(X, 2, nan_policy=True), "write nan_policy='omit'"),
        (lambda: pypool.max_pool(X, 2, nan_policy="raise"), "test numpy.isnan"),
        (lambda: pypool.max_pool(X, 2, device="gpu"), "write device='cuda'"),
        (lambda: pypool.max_pool(X, 2, device="/GPU:1"), "write device='cuda:1'"),
        (lambda: pypool.max_pool(X, 2, device=0), "write device='cuda:0'"),
        (lambda: pypool.max_pool(X, 2, device="CPU"), "write device='cpu'"),
        (lambda: pypool.quantile_pool(X, 2, q=90), "write q=0.9"),
        (lambda: pypool.median_pool(X, 2, method="low"), "write method='lower'"),
        (lambda: pypool.lp_pool(X, 2, p=np.inf), r"max_pool on abs\(x\)"),
        (lambda: pypool.adaptive_avg_pool(X, (None, 2)), "write that length"),
        (lambda: pypool.eltwise("add", [X, X]), "write op='sum'"),
        (lambda: pypool.eltwise(np.maximum, [X, X]), "write op='max'"),
        (lambda: pypool.eltwise("subtract", [X, X]), r"coeffs=\[1, -1\]"),
        (lambda: pypool.pyramid(X, "average"), "write op='mean'"),
        (lambda: pypool.pyramid(X, np.median), "write op='median'"),
        (lambda: pypool.pyramid(X, np.nanmean), "write op='mean', nan_policy='omit'"),
        (lambda: pypool.pyramid(X, 3), "write factor=3 or levels=3"),
        (lambda: pypool.pyramid(X, downscale=2), "write factor"),
        (lambda: pypool.pyramid(X, max_layer=2), "write levels"),
    ],
)
def test_an_option_as_other_libraries_take_it_gets_a_remedy(call, remedy):
    with pytest.raises((TypeError, ValueError), match=remedy):
        call()
