import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from legacy import naive
from legacy.running import (
    POISON,
    assert_close,
    backward,
    blob,
    contents,
    flat,
    forward,
    pairs,
    row,
    small_integers,
)

import pypool
from pypool import caffe
from pypool.caffe import Blob, PoolingLayer


def check(lengths, window, round_mode, dtype, seed):
    fields = {
        f"{name}_{side}": pair[axis]
        for name, pair in zip(("kernel", "stride", "pad"), window, strict=True)
        for axis, side in enumerate("hw")
    }
    sizes = naive.caffe_sizes(lengths, *window, round_mode)
    dy = small_integers(seed + 1, (2, 2, *sizes), dtype)

    x = small_integers(seed, (2, 2, *lengths), dtype, specials=[np.nan, np.nan, -np.inf])
    y, mask, dx = naive.maximum(x, dy, window)
    layer = PoolingLayer(pool="MAX", round_mode=round_mode, **fields)
    for tops in (1, 2):
        bottom = [blob(x, dtype)]
        top = forward(layer, bottom, tops)
        for actual, expected in zip(top, (y, mask)[:tops], strict=True):
            np.testing.assert_array_equal(actual.data, expected.astype(dtype), strict=True)
        np.testing.assert_array_equal(backward(layer, bottom, top, dy)[0], dx)
        np.testing.assert_array_equal(bottom[0].data, x)

    x = small_integers(seed, x.shape, dtype)
    y, dx = naive.average(x, dy, window)
    layer, bottom = PoolingLayer(pool="AVE", round_mode=round_mode, **fields), [blob(x, dtype)]
    top = forward(layer, bottom)
    assert_close(top[0].data, y)
    assert_close(backward(layer, bottom, top, dy)[0], dx)


@given(
    lengths=st.tuples(st.integers(1, 9), st.integers(1, 40)),
    kernel=pairs(1, 5),
    stride=pairs(1, 4),
    pad=pairs(0, 4),
    round_mode=st.sampled_from(["CEIL", "FLOOR"]),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 99),
)
def test_matches_naive_loops(lengths, kernel, stride, pad, round_mode, dtype, seed):
    window = (kernel, stride, (pad[0] % kernel[0], pad[1] % kernel[1]))
    assume(min(naive.caffe_sizes(lengths, *window, round_mode)) >= 1)
    check(lengths, window, round_mode, dtype, seed)


@pytest.mark.parametrize("window", [((3, 2), (2, 1), (2, 0)), ((2, 1), (2, 3), (0, 0))])
def test_overlapping_and_empty_windows_in_float64(mode, window):
    check((5, 8), window, "CEIL", np.float64, seed=0)


def check_dilated(lengths, window, round_mode):
    fields = dict(zip(("kernel_size", "stride", "pad", "dilation"), window, strict=True))
    sizes = naive.caffe_sizes(lengths, *window[:3], round_mode, window[3])
    rng = np.random.default_rng(0)
    x, dy = rng.normal(size=(2, 2, *lengths)), rng.normal(size=(2, 2, *sizes))
    y, mask, dx = naive.maximum(x, dy, window)
    for options, tops, gradient in [
        ({}, [y], dx),
        ({}, [y, mask], dx),
        *(
            ({"pool": "AVE", "avg_include_pad": not exclude}, [mean], spread)
            for exclude in (None, True)
            for mean, spread in [naive.average(x, dy, window, exclude)]
        ),
    ]:
        layer, bottom = PoolingLayer(**fields, **options, round_mode=round_mode), [blob(x, "f8")]
        top = forward(layer, bottom, len(tops))
        for actual, expected in zip(top, tops, strict=True):
            assert_close(actual.data, expected, 1e-12)
        assert_close(backward(layer, bottom, top, dy)[0], gradient, 1e-12)


@given(
    lengths=st.tuples(st.integers(1, 12), st.integers(1, 40)),
    window=st.tuples(pairs(1, 4), pairs(1, 4), pairs(0, 6), pairs(1, 3)),
    round_mode=st.sampled_from(["CEIL", "FLOOR"]),
)
def test_dilation_and_avg_include_pad_match_naive_loops(lengths, window, round_mode):
    kernel, stride, pad, dilation = window
    pad = tuple(p % ((k - 1) * d + 1) for p, k, d in zip(pad, kernel, dilation, strict=True))
    assume(min(naive.caffe_sizes(lengths, kernel, stride, pad, round_mode, dilation)) >= 1)
    check_dilated(lengths, (kernel, stride, pad, dilation), round_mode)


def test_dilated_windows_that_miss_every_cell(mode):
    check_dilated((2, 9), ((2, 2), (1, 5), (2, 0), (3, 2)), "CEIL")


def test_with_dilation_an_unpadded_axis_keeps_its_last_window():
    layer = PoolingLayer(kernel_size=(2, 1), stride=3, pad=(1, 0), dilation=2)
    assert forward(layer, [Blob(1, 1, 5, 5)])[0].width == 3


def test_dilated_stochastic_pooling(mode):
    layer = PoolingLayer(pool="STOCHASTIC", kernel_size=(1, 2), dilation=2, seed=0)
    bottom = [row([1, 0, 0, 5])]
    top = forward(layer, bottom)
    assert (flat(top[0].data), flat(backward(layer, bottom, top)[0])) == ([1, 5], [1, 0, 0, 1])
    layer.phase = "TEST"
    assert flat(forward(layer, [row([1, 9, 3])])[0].data) == [2.5]


def test_sizes_match_on_a_grid():
    for length, k, s, p, other_pad in np.ndindex(8, 5, 4, 5, 2):
        length, k, s = length + 1, k + 1, s + 1
        for round_mode in ("CEIL", "FLOOR") if p < k else ():
            window = {"kernel_h": k, "kernel_w": 2, "stride": s, "pad_h": p, "pad_w": other_pad}
            layer, top = PoolingLayer(**window, round_mode=round_mode), [Blob()]
            sizes = naive.caffe_sizes((length, 4), (k, 2), (s, s), (p, other_pad), round_mode)
            if sizes[0] < 1:
                with pytest.raises(ValueError, match=f"height {length} .* gives no output"):
                    layer.setup([Blob(1, 1, length, 4)], top)
            else:
                layer.setup([Blob(1, 1, length, 4)], top)
                assert top[0].shape[2:] == sizes


def test_padding_on_one_axis_drops_the_last_window_of_the_other():
    for pad_h, width in [(0, 3), (1, 2)]:
        layer = PoolingLayer(kernel_h=2, kernel_w=1, stride=3, pad_h=pad_h, pad_w=0)
        assert forward(layer, [Blob(1, 1, 5, 5)])[0].width == width


def test_spellings_and_defaults():
    x = [blob([[[[1, 2, 3], [4, 5, 6]]]])]
    assert flat(forward(PoolingLayer(kernel_size=2), x)[0].data) == [5, 6]
    for fields in ({"pool": 1}, {"pool": "AVG"}, {"method": "AVG"}, {"method": 1, "engine": 2}):
        layer = PoolingLayer(**fields, kernel_size=2)
        assert layer.pool == "AVE"
        assert flat(forward(layer, x)[0].data) == [3, 4]
    assert forward(PoolingLayer(kernel_size=2, stride=2, round_mode=1), x)[0].count == 1


def test_global_pooling_follows_the_input(mode):
    layer = PoolingLayer(pool="AVE", global_pooling=True, stride=1, pad=0)
    bottom = [row([1, 2, 3, 6])]
    top = forward(layer, bottom)
    assert flat(top[0].data) == [3]
    bottom[0].reshape(2, 1, 2, 1)
    layer.forward(bottom, top)
    assert (top[0].shape, flat(top[0].data)) == ((2, 1, 1, 1), [1.5, 4.5])


def test_an_empty_batch(mode):
    layer, bottom = PoolingLayer(kernel_size=2), [Blob(0, 3, 4, 4)]
    top = forward(layer, bottom)
    assert top[0].data.shape == (0, 3, 3, 3)
    assert backward(layer, bottom, top)[0].shape == (0, 3, 4, 4)


def test_backward_reads_the_mask_from_the_second_top(mode):
    layer, bottom = PoolingLayer(kernel_size=2, stride=2), [row([1, 5, 7, 2])]
    top = forward(layer, bottom, tops=2)
    top[1].data = [0, -1]
    assert flat(backward(layer, bottom, top)[0]) == [1, 0, 0, 0]
    for bad in (2, 0.5, np.nan, 99):
        top[1].data = [bad, 2]
        with pytest.raises(ValueError, match=r"mask\[0, 0, 0, 0\]"):
            backward(layer, bottom, top)
        assert flat(bottom[0].diff) == [1, 0, 0, 0]


def test_a_false_flag_leaves_the_diff_alone():
    layer, bottom = PoolingLayer(kernel_size=2, stride=2), [row([1, 5])]
    layer.backward(forward(layer, bottom), [False], bottom)
    assert flat(bottom[0].diff) == [POISON, POISON]


def test_max_of_integers_has_no_gradient():
    layer, bottom = PoolingLayer(kernel_size=1, stride=3), [row([4, 0, 0, -7, 0], np.int32)]
    top = forward(layer, bottom, tops=2)
    assert (flat(top[0].data), flat(top[1].data)) == ([4, -7, -(2**31)], [0, 3, -1])
    with pytest.raises(TypeError, match="gradient needs a floating type"):
        backward(layer, bottom, top)


class TestStochastic:
    def test_choices_pass_a_chi_square_test(self, mode):
        weights, draws = np.array([1, 2, 3, 4]), 4000
        layer = PoolingLayer(pool="STOCHASTIC", kernel_size=2, stride=2, seed=0)
        bottom = [blob(np.tile(weights.reshape(2, 2), (1, draws, 1, 1)))]
        top = forward(layer, bottom)
        chosen = backward(layer, bottom, top)[0].reshape(draws, 4)
        assert flat(chosen.sum(axis=1)) == [1] * draws
        assert flat(chosen @ weights) == flat(top[0].data)
        expected = draws * weights / weights.sum()
        assert ((chosen.sum(axis=0) - expected) ** 2 / expected).sum() < 16.27  # 3 degrees, 0.1%

    def test_draws_as_the_core_does_on_the_cpu_and_afresh_in_each_pass(self, mode):
        x = np.random.default_rng(0).random((2, 3, 8, 8), np.float32)
        layer = PoolingLayer(pool="STOCHASTIC", kernel_size=3, stride=2, seed=7)
        core = pypool.StochasticPool(3, 2, ceil_mode=True, rng=7)
        first, second = (flat(forward(layer, [blob(x)])[0].data) for _ in range(2))
        assert [first, second] == [flat(core(x)), flat(core(x))]
        assert first != second

    def test_the_test_phase_weighs_and_has_no_gradient(self, mode):
        layer = PoolingLayer(pool="STOCHASTIC", kernel_size=2, stride=2, phase="TEST")
        bottom = [row([1, 3, 0, 0])]
        top = forward(layer, bottom)
        assert flat(top[0].data) == [2.5, 0]
        with pytest.raises(RuntimeError, match="no gradient in the TEST phase"):
            backward(layer, bottom, top)

    def test_the_phase_constants_work_as_a_keyword_and_as_an_attribute(self, mode):
        layer = PoolingLayer(pool="STOCHASTIC", kernel_size=2, stride=2, phase=caffe.TEST)
        assert flat(forward(layer, [row([1, 3])])[0].data) == [2.5]
        layer.phase = caffe.TRAIN
        assert flat(forward(layer, [row([1, 3])])[0].data) in ([1], [3])

    @pytest.mark.parametrize("phase", ["TRAIN", "TEST"])
    def test_an_empty_window_gives_zero(self, mode, phase):
        layer = PoolingLayer(pool="STOCHASTIC", kernel_size=1, stride=3, phase=phase)
        bottom = [row([1, 2, 3, 4, 5])]
        top = forward(layer, bottom)
        assert flat(top[0].data) == [1, 4, 0]
        if phase == "TRAIN":
            assert flat(backward(layer, bottom, top)[0]) == [1, 0, 0, 1, 0]

    def test_negative_input_is_refused(self, mode):
        layer = PoolingLayer(pool="STOCHASTIC", kernel_size=2, stride=2)
        with pytest.raises(ValueError, match="not negative"):
            forward(layer, [row([1, -3, 0, 0])])


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({}, ValueError, "give kernel_size"),
        ({"kernel_h": 2}, ValueError, "not kernel_h alone"),
        ({"kernel_size": 2, "kernel_h": 2, "kernel_w": 2}, ValueError, "kernel_size with kernel_h"),
        ({"kernel_size": 2, "stride": 1, "stride_w": 1}, ValueError, "stride with stride_w"),
        ({"kernel_size": 2, "pad_w": 1}, ValueError, "not pad_w alone"),
        ({"kernel_size": 0}, ValueError, "kernel_size must be between 1"),
        ({"kernel_size": 2**31}, ValueError, "kernel_size must be between 1"),
        ({"kernel_size": 2.0}, TypeError, "kernel_size must be an integer"),
        ({"kernel_size": 2, "stride": 0}, ValueError, "stride must be between 1"),
        ({"kernel_size": 2, "pad": -1}, ValueError, "pad must be between 0"),
        ({"kernel_size": 2, "pad_h": 0, "pad_w": 2}, ValueError, "less than the kernel"),
        ({"kernel_size": 2, "pad": 1, "pool": "STOCHASTIC"}, ValueError, "allows no padding"),
        ({"global_pooling": True, "kernel_size": 2}, ValueError, "global_pooling allows no"),
        ({"global_pooling": True, "stride": 2}, ValueError, "global_pooling allows no"),
        ({"global_pooling": True, "pad": 1}, ValueError, "global_pooling allows no"),
        ({"global_pooling": "false"}, TypeError, "global_pooling must be True or False"),
        ({"kernel_size": 2, "pool": "MIN"}, ValueError, "pool must be one of 'MAX'"),
        ({"kernel_size": 2, "pool": 3}, ValueError, "pool, .* between 0 and 2"),
        ({"kernel_size": 2, "pool": "MAX", "method": "MAX"}, ValueError, "not both"),
        ({"kernel_size": 2, "round_mode": "UP"}, ValueError, "round_mode must be one of"),
        ({"kernel_size": 2, "phase": "DEPLOY"}, ValueError, "phase must be one of"),
        ({"kernel_size": 2, "seed": -1}, ValueError, "cannot seed"),
        ({"kernel": 2, "kernel_size": 3}, ValueError, "give kernel_size or kernel, its other"),
        ({"kernel": 0}, ValueError, "kernel must be between 1"),
        ({"kernel": (2, 2, 2)}, ValueError, "kernel has 3 entries"),
        ({"window": 2}, TypeError, "window"),
    ],
)
def test_bad_fields(fields, error, message):
    with pytest.raises(error, match=message):
        PoolingLayer(**fields)


@pytest.mark.parametrize("call", ["setup", "reshape", "forward", "backward"])
@pytest.mark.parametrize(
    ("pool", "bottom", "top", "error", "message"),
    [
        ("MAX", "", "top", ValueError, "takes 1 bottom blob.*not 0"),
        ("MAX", "x x", "top", ValueError, "takes 1 bottom blob.*not 2"),
        ("MAX", "x", "", ValueError, "takes 1 or 2 top blob.*not 0"),
        ("MAX", "x", "top mask flat", ValueError, "takes 1 or 2 top blob.*not 3"),
        ("AVE", "x", "top mask", ValueError, "AVE pooling takes 1 top"),
        ("STOCHASTIC", "x", "top mask", ValueError, "STOCHASTIC pooling takes 1 top"),
        ("MAX", "flat", "top", ValueError, r"must be \(N, C, H, W\).*\(16,\)"),
        ("MAX", "hollow", "top", ValueError, "H and W above 0"),
        ("MAX", "small", "top", ValueError, "width 1 of bottom.* gives no output with kernel 2"),
        ("MAX", "x", "x", ValueError, "in place"),
        ("MAX", "x", "top top", ValueError, "in place"),
        ("MAX", "x", "double", TypeError, r"top\[0\] has dtype float64"),
        ("MAX", "x", "top double", TypeError, r"top\[1\] has dtype float64"),
        ("AVE", "integers", "top", TypeError, "needs a floating type"),
    ],
)
def test_bad_blobs_are_left_as_they_were(call, pool, bottom, top, error, message):
    blobs = {
        "x": blob(np.ones((1, 1, 4, 4))),
        "small": blob(np.ones((1, 1, 4, 1))),
        "hollow": Blob(1, 1, 0, 4),
        "integers": blob(np.ones((1, 1, 4, 4)), np.int32),
        "flat": blob(np.ones(16)),
        "top": blob([1, 2]),
        "mask": blob([3]),
        "double": blob([4], np.float64),
    }
    before = contents(blobs.values())
    bottom, top = ([blobs[name] for name in names.split()] for names in (bottom, top))
    arguments = (top, [True], bottom) if call == "backward" else (bottom, top)
    with pytest.raises(error, match=message):
        getattr(PoolingLayer(pool=pool, kernel_size=2), call)(*arguments)
    assert contents(blobs.values()) == before


def test_arrays_and_bare_blobs_are_refused():
    layer = PoolingLayer(kernel_size=2)
    with pytest.raises(TypeError, match="bottom must be a list of blobs, not Blob"):
        layer.setup(Blob(1, 1, 2, 2), [Blob()])
    with pytest.raises(TypeError, match=r"bottom\[0\] must be a Blob.*not ndarray"):
        layer.setup([np.ones((1, 1, 2, 2))], [Blob()])


def test_backward_out_of_order():
    layer, bottom, top = PoolingLayer(kernel_size=2), [blob(np.ones((1, 1, 3, 3)))], [Blob()]
    layer.setup(bottom, top)
    with pytest.raises(RuntimeError, match="needs a forward pass"):
        backward(layer, bottom, top)
    layer.forward(bottom, top)
    with pytest.raises(ValueError, match="propagate_down has 2 flags for 1"):
        layer.backward(top, [True, True], bottom)
    with pytest.raises(TypeError, match="propagate_down must be a list"):
        layer.backward(top, True, bottom)
    with pytest.raises(ValueError, match=r"top\[0\] has shape \(4,\)"):
        backward(layer, bottom, [Blob(4)])
    with pytest.raises(RuntimeError, match=r"last forward pass had \[\(1, 1, 3, 3\)\]"):
        backward(layer, [Blob(1, 1, 2, 2)], top)
    layer.pad = 1
    with pytest.raises(RuntimeError, match="has changed since"):
        backward(layer, bottom, top)
    assert flat(bottom[0].diff) == [POISON] * 9


def test_a_width_of_three_is_not_taken_for_colours():
    x = small_integers(0, (2, 16, 16, 3))
    (top,) = forward(PoolingLayer(kernel_size=(2, 3), stride=(2, 3)), [blob(x)])
    assert_close(top.data, x.reshape(2, 16, 8, 2, 1, 3).max((3, 5)))


def test_an_assigned_field_takes_effect():
    layer, bottom = PoolingLayer(kernel_size=2, stride=2), [row([1, 3])]
    assert flat(forward(layer, bottom)[0].data) == [3]
    layer.pool = "AVE"
    assert flat(forward(layer, bottom)[0].data) == [2]
    layer.pad = 2
    with pytest.raises(ValueError, match="less than the kernel"):
        forward(layer, bottom)


@pytest.mark.parametrize("kernel", [2, (1, 2)])
def test_kernel_is_dragons_name_for_kernel_size(kernel):
    layer = PoolingLayer(kernel=kernel, stride=2)
    assert repr(layer) == repr(PoolingLayer(kernel_size=kernel, stride=2))
    assert flat(forward(pickle.loads(pickle.dumps(layer)), [row([1, 3, 5, 2])])[0].data) == [3, 5]


def test_a_pickle_holds_the_fields_alone():
    layer, bottom = PoolingLayer(method="MAX", kernel_size=2, stride=2), [row([1, 3])]
    fresh = pickle.dumps(layer)
    forward(layer, bottom)
    assert pickle.dumps(layer) == fresh
    assert b"caffe._" not in fresh
    assert flat(forward(pickle.loads(fresh), bottom)[0].data) == [3]


def test_a_pickle_from_before_the_forks_fields():
    pooling, eltwise = PoolingLayer(pool="AVE", kernel_size=2, pad=1), caffe.EltwiseLayer()
    del pooling.dilation, pooling.avg_include_pad, eltwise.engine
    pooling, eltwise = pickle.loads(pickle.dumps([pooling, eltwise]))
    assert repr(pooling) == "PoolingLayer(pool='AVE', kernel_size=2, pad=1)"
    assert (eltwise.name, eltwise.bottom, eltwise.top) == ("", (), ())
    assert flat(forward(eltwise, forward(pooling, [row([4])]) * 2)[0].data) == [2] * 4


class OtherBlob:
    """No more than the four attributes that the layers may ask for."""

    def __init__(self, values=None):
        self.shape, self.data, self.diff = [], None, None
        if values is not None:
            self.reshape(*np.shape(values))
            self.data[...] = values

    def reshape(self, *dims):
        self.shape = list(dims)
        self.data, self.diff = np.zeros(dims, np.float32), np.zeros(dims, np.float32)


@pytest.mark.parametrize("part", ["data", "diff"])
@pytest.mark.parametrize("masked", [0, -1], ids=["bottom", "top"])
@pytest.mark.parametrize("bottoms", [1, 2], ids=["Pooling", "Eltwise"])
def test_a_masked_array_in_another_blob_is_refused(bottoms, masked, part):
    layer = PoolingLayer(pool="AVE", kernel_size=1) if bottoms == 1 else caffe.EltwiseLayer()
    blobs = [OtherBlob([[[[4, -9999]]]]) for _ in range(bottoms + 1)]

    def step():
        layer.forward(blobs[:-1], blobs[-1:])
        layer.backward(blobs[-1:], [True] * bottoms, blobs[:-1])

    step()  # a repeated call takes a shorter way
    setattr(blobs[masked], part, np.ma.masked_equal(getattr(blobs[masked], part), -9999))
    with pytest.raises(TypeError, match=r"(?i)mask"):
        step()


def test_any_object_like_a_blob_will_do():
    pooling, product = PoolingLayer(kernel_size=2, stride=2), caffe.EltwiseLayer(operation="PROD")
    x, y, mask, z = OtherBlob([[[[1, 5, 7, 2]]]]), OtherBlob(), OtherBlob(), OtherBlob()
    for layer, bottom, top in [(pooling, [x], [y, mask]), (product, [y, mask], [z])]:
        layer.setup(bottom, top)
        layer.reshape(bottom, top)
        layer.forward(bottom, top)
    assert flat(z.data) == [5 * 1, 7 * 2]
    z.diff += 1
    product.backward([z], [True, False], [y, mask])
    pooling.backward([y, mask], [True], [x])
    assert flat(x.diff) == [0, 1, 2, 0]


def test_a_repeated_call_notices_each_change():
    layer, bottom = PoolingLayer(kernel_size=2, stride=2), [row([1, 5, 7, 2])]
    top = forward(layer, bottom)

    def again():
        layer.forward(bottom, top)
        layer.forward(bottom, top)
        return flat(top[0].data)

    assert again() == [5, 7]
    layer.pool = "AVE"
    assert again() == [3, 4.5]
    layer.stride = 1
    bottom[0].reshape(1, 1, 2, 2)
    assert again() == [3.75]
    top[0].reshape(4)
    top[0].share_data(bottom[0])
    with pytest.raises(ValueError, match="in place"):
        again()
