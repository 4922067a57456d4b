"""Arrays that are on the device already: whose they are, how they lie, and when they are ready."""

import gc
import operator
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import checks
import numpy as np
import oracle
import pytest
from gpu import foreign, rig
from gpu.foreign import Foreign
from gpu.rig import driver, gpuarray
from strategies import data, in_order

import pypool
from pypool import caffe
from pypool._backends.cuda import DeviceArray
from pypool._backends.cuda.exchange import imported
from pypool._backends.cuda.launch.elementwise import UPLOAD
from pypool._backends.cuda.runtime import compiler

X = data((2, 8, 12, 16), np.float32, "spread")
WINDOW = {"kernel": 2}
Y, MASK = oracle.max_pool(X, WINDOW)

CUTS = {
    "dense": lambda a: a,
    "off-alignment": lambda a: a.reshape(-1)[1 : 1 + a[0].size].reshape(a[:1].shape),
    "slices": lambda a: a[:, 1::2, 2:, :-4],
    "reversed": lambda a: a[::-1, :, :, ::-1],
    "transposed": lambda a: a.transpose(0, 1, 3, 2),
    "channels-last": lambda a: a.transpose(0, 3, 1, 2),
}


@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
def test_any_strides(cut):
    x = Foreign(X, cut)
    expected, winners = oracle.max_pool(cut(X), WINDOW)
    layer = pypool.MaxPool(2)
    y = layer(x)
    checks.assert_same(y.get(), expected)
    checks.assert_same(x.whole.get(), X)

    out, wanted = Foreign(np.full_like(X, 7), cut), np.full_like(X, 7)
    cut(wanted)[...] = oracle.max_pool_backward(expected, winners, cut(X).shape, WINDOW)
    assert layer.backward(y, out=out) is out
    np.testing.assert_array_equal(out.whole.get(), wanted)
    np.testing.assert_array_equal(pypool.eltwise("sum", [x, x]).get(), 2 * cut(X))


def test_a_broadcast_input():
    x = Foreign(X, lambda a: np.broadcast_to(a[:1], a.shape))
    checks.assert_same(pypool.max_pool(x, 2).get(), np.broadcast_to(Y[:1], Y.shape))


@pytest.mark.emulator
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)], ids=["NCHW", "NHWC"])
def test_the_usual_layouts_take_one_launch_each_way_and_no_copy(order):
    x, layer = DeviceArray.from_host(in_order(X, order)), pypool.MaxPool(2)
    with rig.count_copies() as moved:
        y = layer(x)
        dx = layer.backward(y)
    assert (moved.launches, moved.uploads, moved.downloads) == (2, 0, 0)
    assert (y.strides, dx.strides) == (in_order(Y, order).strides, x.strides)


@pytest.mark.emulator
def test_an_empty_batch_launches_nothing():
    empty = X[:0]
    with rig.count_copies() as moved:
        assert pypool.max_pool(empty, 2, device="cuda").shape == (0, 8, 6, 8)
        layer = pypool.LpPool(2)
        assert layer.backward(layer(Foreign(empty, data=(0, False)))).get().shape == empty.shape
    assert moved.launches == 0


def test_out_may_overlap_the_input():
    x = DeviceArray.from_host(X)
    checks.assert_same(pypool.max_pool(x, 2, out=x.prefix(Y.shape)).get(), Y)


def test_interleaved_outputs_do_not_count_as_overlapping():
    y = Foreign(np.zeros((*Y.shape, 2), np.float32), lambda a: a[..., 0])
    interface = y.__cuda_array_interface__
    beside = {**interface, "typestr": "<i4", "data": (interface["data"][0] + 4, False)}
    out = y, SimpleNamespace(__cuda_array_interface__=beside)
    pypool.max_pool(Foreign(X), 2, return_mask=True, out=out)
    checks.assert_same(y.get(), Y)
    checks.assert_same(y.whole.get().view(np.int32)[..., 1], MASK, np.int32)


def test_global_pooling_drops_axes():
    layer = pypool.GlobalAvgPool(keepdims=False)
    y = layer(Foreign(X))
    np.testing.assert_allclose(y.get(), X.mean((2, 3)), 1e-6)
    np.testing.assert_allclose(layer.backward(y).get().sum((2, 3)), y.get(), 1e-5)


@pytest.mark.parametrize("shape", [X.shape, (8, 1, 16)], ids=["whole", "broadcast"])
def test_where_on_the_device(shape):
    where = np.random.default_rng(0).random(shape) < 0.7
    x, present = Foreign(X), Foreign(where)
    for kind in pypool.MaxPool, pypool.AvgPool:
        layer, on_cpu = kind(2, fill=0), kind(2, fill=0)
        y, expected = layer(x, where=present), on_cpu(X, where=where)
        np.testing.assert_allclose(y.get(), expected, 1e-6)
        np.testing.assert_allclose(layer.backward(y).get(), on_cpu.backward(expected), 1e-6)
    levels = pypool.pyramid(x, op="max", where=present)
    for level, expected in zip(levels, pypool.pyramid(X, op="max", where=where), strict=True):
        checks.assert_same(level.get(), expected)


def test_a_where_that_does_not_fit_the_device_array_is_refused():
    for x, where, error, message in [
        (Foreign(X), X > 0, ValueError, "where is a ndarray on the host"),
        (X, Foreign(X > 0), ValueError, "x is a ndarray on the host"),
        (Foreign(X), Foreign(X), TypeError, "where must be an array of booleans"),
        (Foreign(X), Foreign(Y > 0), ValueError, "does not broadcast"),
    ]:
        with pytest.raises(error, match=message):
            pypool.max_pool(x, 2, where=where)


def test_bfloat16_is_known_by_the_arrays_own_dtype():
    x = Foreign(X.astype(np.dtype("bfloat16")))
    with pytest.raises(TypeError, match="x has dtype"):
        pypool.max_pool(x, 2)
    x.dtype = "torch.bfloat16"
    checks.assert_same(pypool.max_pool(x, 2).get(), Y, np.dtype("bfloat16"))


@pytest.mark.parametrize(
    ("overrides", "error", "message"),
    [
        ({"strides": (6144, 768, 64, 2)}, ValueError, "x has strides .* multiple of its 4-byte"),
        ({"strides": (4,)}, ValueError, "x has strides"),
        ({"typestr": ">f4"}, TypeError, "native byte order"),
        ({"typestr": "<c8"}, TypeError, "x has dtype complex64"),
        ({"mask": X}, TypeError, "x has a mask"),
        ({"data": (X.ctypes.data + 1, False)}, ValueError, "x is not aligned"),
        ({"data": (X.ctypes.data, False)}, ValueError, "not memory that CUDA knows"),
    ],
)
def test_unusable_arrays_are_refused(overrides, error, message):
    with pytest.raises(error, match=message):
        pypool.max_pool(Foreign(X, **overrides), 2)


def test_unusable_outputs_are_refused():
    x = Foreign(X)
    with pytest.raises(ValueError, match="out is read-only"):
        pypool.max_pool(x, 2, out=DeviceArray.from_host(Y).read_only())
    with pytest.raises(ValueError, match="its elements share memory"):
        pypool.max_pool(x, 2, out=Foreign(Y, lambda a: np.broadcast_to(a[:1], a.shape)))


def test_a_bad_mask_on_the_device_is_quoted():
    mask = MASK.astype(np.int32)
    mask[1, 2, 3, 4] = 999
    with pytest.raises(ValueError, match=r"mask\[1, 2, 3, 4\] is 999"):
        pypool.max_pool_backward(Foreign(Y), Foreign(mask), X.shape, 2)


def test_arrays_without_axes():
    two, three = (DeviceArray.from_host(np.array(n, np.float32)) for n in (2, 3))
    checks.assert_same(pypool.eltwise("prod", [two, three]).get(), 6, np.float32)


def test_host_and_device_arrays_do_not_mix():
    with pytest.raises(ValueError, match="out is a ndarray on the host"):
        pypool.max_pool(Foreign(X), 2, out=Y.copy())
    with pytest.raises(ValueError, match="x is a ndarray on the host"):
        pypool.max_pool(X, 2, out=Foreign(Y), device="cuda")
    with pytest.raises(ValueError, match="device is 'cpu'"):
        pypool.max_pool(Foreign(X), 2, device="cpu")


@pytest.mark.emulator
def test_an_array_is_pooled_on_its_own_card():
    owner = DeviceArray.from_host(X, 1)
    x = SimpleNamespace(__cuda_array_interface__=owner.__cuda_array_interface__)
    with foreign.primary_context():
        y = pypool.max_pool(x, 2)
    assert repr(y) == "<DeviceArray (2, 8, 6, 8) of float32 on cuda:1>"
    checks.assert_same(y.get(), Y)
    with pytest.raises(ValueError, match="out is on cuda:0, but x is on cuda:1"):
        pypool.max_pool(x, 2, out=Foreign(Y))
    with pytest.raises(ValueError, match="x is on cuda:1, but device is 'cuda:0'"):
        pypool.max_pool(x, 2, device="cuda:0")


def test_a_gpuarray_gives_gpuarrays():
    with foreign.primary_context():
        layer = pypool.MaxPool(2)
        y, mask = layer(gpuarray.to_gpu(X), return_mask=True)
        dx, rows = layer.backward(y, mask), y[1]
        assert {type(y), type(mask), type(dx)} == {gpuarray.GPUArray}
        del y
        pypool.max_pool(gpuarray.to_gpu(-X), 2)  # would reuse y's memory if the view let go of it
        checks.assert_same(rows.get(), Y[1])
        np.testing.assert_array_equal(dx.get(), oracle.max_pool_backward(Y, MASK, X.shape, WINDOW))
        assert pypool.max_pool(gpuarray.to_gpu(X[:0]), 2).shape == (0, 8, 6, 8)


def test_gpudata_serves_as_pycudas_own_does():
    with foreign.primary_context():
        y, fetched = pypool.max_pool(gpuarray.to_gpu(X), 2), np.empty(Y.shape, Y.dtype)
        assert int(y.gpudata) == operator.index(y.gpudata) == y.ptr
        driver.memcpy_dtoh(fetched, y.gpudata)
        checks.assert_same(fetched, Y)

        # The members of a kernel's one argument may as well be passed one by one.
        architecture = "sm_{}{}".format(*driver.Context.get_device().compute_capability())
        module, _ = compiler.module_for(UPLOAD.text, architecture)
        upload, words = module.get_function(UPLOAD.name), np.zeros(500, np.uint64)
        upload(y.gpudata, np.int64(1), words, block=(32, 1, 1))
        assert y.get().ravel().tolist() == [0, 0, *Y.flat[2:]]
        upload.prepare("Pq4000s").prepared_call((1,), (32, 1, 1), y.gpudata, 2, words.tobytes())
        assert y.get().ravel().tolist() == [0, 0, 0, 0, *Y.flat[4:]]


@pytest.mark.skipif(rig.MODE == "checked", reason="compute-sanitizer leaks a launch's frames")
def test_gpudata_can_be_freed():
    with foreign.primary_context():
        y = pypool.max_pool(gpuarray.to_gpu(X), 2)
        pypool.release_cuda_memory()
        y.gpudata.free()
        assert pypool.release_cuda_memory() >= Y.nbytes


def test_a_read_only_view_does_not_say_so_because_pytorch_would_refuse_it():
    blob = caffe.Blob((2, 3))
    assert blob.const_gpu_data.__cuda_array_interface__["data"][1] is False
    with pytest.raises(ValueError, match="out is read-only"):
        pypool.max_pool(blob.gpu_diff, 1, out=blob.const_gpu_data)


def test_the_callers_own_context_is_used_and_left_current():
    elsewhere = DeviceArray.from_host(Y)
    own = driver.Device(0).make_context()
    try:
        x = gpuarray.to_gpu(X)
        checks.assert_same(pypool.max_pool(x, 2).get(), Y)
        checks.assert_same(pypool.max_pool(Foreign(X), 2).get(), Y)
        with pytest.raises(ValueError, match="x is in another context there"):
            pypool.max_pool(x, 2, out=elsewhere)
        assert driver.Context.get_current() == own
    finally:
        own.pop()
    with pytest.raises(ValueError, match="not current in this thread"):
        pypool.max_pool(x, 2)
    assert driver.Context.get_current() is None


def test_any_thread_may_pool_and_drop_results():
    def work(seed):
        x = data(X.shape, np.float32, "spread", seed)
        return x, pypool.max_pool(DeviceArray.from_host(x), 2)

    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(work, range(32)))
        for x, y in results:
            checks.assert_same(y.get(), oracle.max_pool(x, WINDOW)[0])
        threads.submit(results.clear).result()
    gc.collect()


def test_results_pickle_and_refuse_silent_copies():
    y = pypool.max_pool(Foreign(X), 2)
    checks.assert_same(pickle.loads(pickle.dumps(y)).get(), Y)
    with pytest.raises(TypeError, match=r"call its get\(\)"):
        np.asarray(y)


@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
def test_views_are_read_written_and_reshaped_as_in_numpy(cut):
    array, expected = Foreign(X, cut), X.copy()
    view = imported("x", array)
    checks.assert_same(view.get(np.empty(view.shape, X.dtype, "F")), cut(X))
    for shape in [
        (view.size,),
        (view.shape[0], view.size // view.shape[0]),
        (*view.shape[:3], 1, 2, view.shape[3] // 2),
    ]:
        if np.shares_memory(cut(X).reshape(shape), X):
            checks.assert_same(view.reshape(shape).get(), cut(X).reshape(shape))
        else:
            with pytest.raises(ValueError, match="allow no view"):
                view.reshape(shape)
    view.set(-cut(X))
    cut(expected)[...] *= -1
    checks.assert_same(array.whole.get(), expected)
    view.zero()
    cut(expected)[...] = 0
    checks.assert_same(array.whole.get(), expected)


@pytest.mark.emulator
def test_explain_names_the_loops_and_launches_nothing():
    x = np.ones((40, 40), np.float32)
    on_device = DeviceArray.from_host(x)
    with rig.count_copies() as moved:
        small = pypool.explain(pypool.max_pool, x, 2, device="cuda")
        wide = pypool.explain(pypool.max_pool, on_device, 20, 1, 20, dilation=2)
    assert (moved.launches, moved.uploads, moved.allocations) == (0, 0, 0)
    assert (small.backend, small.loop, small.copied_bytes) == ("cuda", "strips", x.nbytes * 5 // 4)
    assert (wide.loop, wide.copied_bytes) == ("van_herk, van_herk", 0)
    assert wide.scratch_bytes > 0
