import pickle

import numpy as np
import pytest
from gpu import rig
from hypothesis import assume, given
from hypothesis import strategies as st
from legacy import naive
from legacy.running import POISON, assert_close, columns, flat, pairs, placed, small_integers, taken

from pypool.paddle import PoolProjection

KINDS = [("max", None), ("avg", None), ("avg", True), ("avg", False)]


def projection(kind="max", **fields):
    return PoolProjection(**{"pool_type": f"{kind}-projection", "channels": 1, **fields})


def check(mode, kind, exclude_mode, lengths, window, scales, dtype, seed):
    """Forward and backward, on whole matrices and on column slices of wider ones."""
    kernel, stride, pad = window
    sizes = naive.paddle_sizes(lengths, *window)
    specials = [np.nan, -np.inf] if kind == "max" else []
    x = small_integers(seed, (3, 2, *lengths), dtype, specials)
    dy, old = (small_integers(seed + 1, shape, dtype) for shape in [(3, 2, *sizes), x.shape])
    if kind == "max":
        y, _, dx = naive.maximum(x, dy, window, every_tie=True)
    else:
        y, dx = naive.average(x, dy, window, exclude_mode)
    x, y, dy, dx, old = (array.reshape(3, -1) for array in (x, y, dy, dx, old))
    pool = projection(
        kind,
        channels=2,
        exclude_mode=exclude_mode,
        **dict(zip(["img_size_y", "img_size"], lengths, strict=True)),
        **dict(zip(["size_y", "size_x"], kernel, strict=True)),
        **dict(zip(["stride_y", "stride"], stride, strict=True)),
        **dict(zip(["padding_y", "padding"], pad, strict=True)),
    )
    assert (pool.output_y, pool.output_x) == sizes
    fresh = taken(pool.forward(placed(mode, x)))
    assert fresh.dtype == dtype
    assert_close(fresh, y)
    for margin in (0, 2):
        wide = [
            placed(mode, np.pad(matrix, [(0, 0), (margin, margin)], constant_values=POISON))
            for matrix in (x, np.full(y.shape, POISON, dtype), dy, old)
        ]
        value, out, out_grad, in_grad = (columns(matrix, margin) for matrix in wide)
        assert pool.forward(value, out=out) is out
        pool.backward(out_grad, in_grad, *scales)
        for matrix, inside in zip(wide, (x, y, dy, scales[0] * old + scales[1] * dx), strict=True):
            expected = np.pad(inside, [(0, 0), (margin, margin)], constant_values=POISON)
            assert_close(taken(matrix), expected, 1e-5)


@pytest.mark.parametrize(("kind", "exclude_mode"), KINDS)
@given(
    lengths=st.tuples(st.integers(1, 7), st.integers(1, 24)),
    window=st.tuples(pairs(1, 5), pairs(1, 4), pairs(0, 3)),
    scales=st.sampled_from([(1, 1), (0, 1), (0.5, -2), (1, 0)]),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 99),
)
def test_matches_naive_loops(kind, exclude_mode, lengths, window, scales, dtype, seed):
    assume(min(naive.paddle_sizes(lengths, *window)) >= 1)
    check("cpu", kind, exclude_mode, lengths, window, scales, dtype, seed)


@pytest.mark.parametrize(("kind", "exclude_mode"), KINDS)
@pytest.mark.parametrize("window", [((3, 2), (2, 1), (1, 0)), ((2, 1), (2, 3), (3, 0))])
def test_overlapping_and_empty_windows(mode, kind, exclude_mode, window):
    check(mode, kind, exclude_mode, (5, 8), window, (0.5, -2), np.float32, seed=0)


def test_the_results_that_paddle_printed(mode):
    three = [
        0.33958,
        0.320544,
        0.173373,
        0.050157,
        0.025043,
        0.671224,
        0.556442,
        0.787041,
        0.218098,
    ]
    four = [
        *(0.458402, 0.949747, 0.165358, 0.327871, 0.844729, 0.449376, 0.000869, 0.774723),
        *(0.326577, 0.323052, 0.444988, 0.277968, 0.622502, 0.119946, 0.636519, 0.091483),
    ]
    for size, padding, image, printed in [
        (3, 1, three, [0.081703, 0.132243, 0.157632, 0.189045]),
        (4, 0, four, [0.440344, 0.331963, 0.412264, 0.36274]),
    ]:
        pool = projection("avg", size_x=3, stride=2, padding=padding, img_size=size)
        assert_close(taken(pool.forward(placed(mode, np.float32([image])))), [printed])


def test_sizes_match_on_a_grid():
    for length, k, s, p in np.ndindex(8, 9, 4, 4):
        length, k, s = length + 1, k + 1, s + 1
        fields = {"img_size": length, "size_x": k, "stride": s, "padding": p, "output_x": 99}
        (size,) = naive.paddle_sizes([length], [k], [s], [p])
        if size < 1:
            with pytest.raises(ValueError, match="gives no output"):
                projection(**fields)
        else:
            pool = projection(**fields)
            assert (pool.output_y, pool.output_x) == (size, size)
    assert projection(img_size=3, size_x=2, stride=2, padding=1).output_x == 3
    assert projection(img_size=1, size_x=3, stride=2).output_x == 1  # -1/2 is rounded to 0


def test_a_frame_size_holds_for_one_call_and_its_backward(mode):
    pool = projection(size_x=2, stride=2, img_size=2)
    value, in_grad = placed(mode, np.float32([[1, 2, 3, 4]])), placed(mode, np.zeros((1, 4), "f"))
    assert taken(pool.forward(value, 1, 4)).tolist() == [[2, 4]]
    assert (pool.output_y, pool.output_x) == (1, 2)
    pool.backward(placed(mode, np.float32([[5, 6]])), in_grad)
    assert flat(taken(in_grad)) == [0, 5, 0, 6]
    assert taken(pool.forward(value)).tolist() == [[4]]
    assert (pool.output_y, pool.output_x) == (1, 1)


def test_the_size_may_come_from_the_frame_alone():
    pool = projection(size_x=2, img_size=0)
    assert flat(pool.forward(np.arange(6.0)[None], frame_height=2, frame_width=3)) == [4, 5]
    with pytest.raises(ValueError, match="give img_size, or pass frame_height"):
        pool.forward(np.ones((1, 6)), frame_height=2)


def test_backward_accumulates_and_survives_a_changed_output():
    pool, in_grad = projection(size_x=2, img_size=2), np.zeros((1, 4))
    out = pool.forward([[-3.0, -1.0, -1.0, np.nan]])
    out.clip(0, None, out=out)
    for _ in range(2):
        pool.backward([[1.0]], in_grad)
    pool.backward([[1.0]], None)
    assert flat(in_grad) == [0, 2, 2, 0]


def test_a_width_of_three_is_not_taken_for_colours():
    x = small_integers(0, (2, 16, 16, 3))
    pool = projection(channels=16, img_size=3, img_size_y=16, size_x=3, size_y=2, stride_y=2)
    expected = x.reshape(2, 16, 8, 2, 3).max((3, 4))
    assert_close(pool.forward(x.reshape(2, -1)), expected.reshape(2, -1))


def test_other_layouts_and_types():
    pool, x = projection("avg", channels=2, size_x=2, img_size=2), np.arange(24).reshape(3, 8)
    for value in (x, np.asfortranarray(x), x.astype(">f8"), x[::-1, ::-1], x[:0]):
        assert_close(pool.forward(value), value.reshape(-1, 2, 4).mean(axis=2))


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"pool_type": "max"}, ValueError, "pool_type must be one of 'max-projection'"),
        ({"channels": 0}, ValueError, "channels must be between 1"),
        ({"size_x": 0}, ValueError, "size_x must be between 1"),
        ({"size_y": 1.5}, TypeError, "size_y must be an integer"),
        ({"stride_y": 0}, ValueError, "stride_y must be between 1"),
        ({"padding": -1}, ValueError, "padding must be between 0"),
        ({"size_y": 9}, ValueError, "height 4 gives no output with size 9"),
        ({"exclude_mode": "yes"}, TypeError, "exclude_mode must be True or False"),
    ],
)
def test_bad_fields(fields, error, message):
    with pytest.raises(error, match=message):
        projection(**{"size_x": 2, "img_size": 4, **fields})


def test_bad_calls_change_nothing():
    pool = projection(size_x=2, img_size=2)
    value, out, in_grad = np.ones((2, 4)), np.full((2, 1), 7.0), np.full((2, 4), 7.0)
    with pytest.raises(RuntimeError, match="before forward"):
        pool.backward(out, in_grad)
    pool.forward(value)
    for call, arguments, error, message in [
        (pool.forward, (np.ones((2, 5)), 0, 0, out), ValueError, r"must be \(batch, 4\)"),
        (pool.forward, (np.ones((2, 1, 2, 2)),), ValueError, r"must be \(batch, 4\)"),
        (pool.forward, (np.ones(4),), ValueError, r"must be \(batch, 4\)"),
        (pool.forward, (value.astype(complex),), TypeError, "value has dtype complex128"),
        (pool.forward, (value, -1), ValueError, "frame_height must be between 0"),
        (pool.forward, (value, 0, 0, out.T), ValueError, r"out has shape \(1, 2\)"),
        (pool.forward, (value, 0, 0, [[0], [0]]), TypeError, "out must be a NumPy array"),
        (pool.forward, (np.float32(value), 0, 0, out), TypeError, "out has dtype float64"),
        (pool.backward, (out.T, in_grad), ValueError, r"out_grad has shape \(1, 2\)"),
        (pool.backward, (out, in_grad.T), ValueError, r"in_grad has shape \(4, 2\)"),
        (pool.backward, (np.float32(out), in_grad), TypeError, "in_grad has dtype float64"),
        (pool.backward, ([[1], [1]], in_grad), TypeError, "gradients need a floating type"),
        (pool.backward, (out, in_grad, np.nan), ValueError, "scale_targets must be finite"),
    ]:
        with pytest.raises(error, match=message):
            call(*arguments)
    assert {*flat(out), *flat(in_grad)} == {7}


def test_an_assigned_field_takes_effect():
    pool = projection(size_x=2, img_size=2)
    assert flat(pool.forward([[1, 4, 2, 3]])) == [4]
    pool.size_y = 1
    assert flat(pool.forward([[1, 4, 2, 3]])) == [4, 3]


def test_a_pickle_holds_the_fields_alone():
    pool = projection(size_x=2, img_size=2)
    fresh = pickle.dumps(pool)
    pool.forward(np.ones((1, 4)))
    assert pickle.dumps(pool) == fresh
    assert flat(pickle.loads(fresh).forward([[1, 4, 2, 3]])) == [4]


@pytest.mark.skipif(not rig.DEVICES, reason="runs under tests/cuda/run.sh")
def test_a_gpuarray_gives_a_gpuarray():
    from pycuda import driver, gpuarray

    driver.init()
    context = driver.Device(0).retain_primary_context()
    context.push()
    try:
        pool = projection(size_x=2, img_size=2)
        wide = gpuarray.to_gpu(np.arange(10, dtype=np.float32).reshape(2, 5))
        out = pool.forward(wide[:, :4])
        assert isinstance(out, gpuarray.GPUArray)
        pool.backward(out, wide[:, 1:], scale_targets=0)
        assert wide.get().tolist() == [[0, 0, 0, 0, 3], [5, 0, 0, 0, 8]]
        with pytest.raises(ValueError, match="out is a ndarray on the host"):
            pool.forward(wide[:, :4], out=np.zeros((2, 1), np.float32))
    finally:
        context.pop()


@pytest.mark.parametrize("frame", [(0, 0), (9, 0), (4, 11)])
def test_get_size_foretells_the_forward_pass(frame):
    pool = projection(channels=3, size_x=3, size_y=2, stride=2, img_size=8, padding=1)
    lengths = [length or 8 for length in frame]
    rows, width = naive.paddle_sizes(lengths, (2, 3), (2, 2), (1, 1))
    assert pool.get_size(*frame) == 3 * rows * width
    assert (pool.output_y, pool.output_x) == (rows, width)
    assert pool.forward(np.ones((1, 3 * np.prod(lengths))), *frame).shape == (1, 3 * rows * width)
    with pytest.raises(ValueError, match="give img_size"):
        projection(size_x=2, img_size=0).get_size()
