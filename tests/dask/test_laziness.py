"""What the graphs look like, and what is refused."""

import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
import xarray
from dask.callbacks import Callback

import pypool
from pypool import _core
from pypool._backends.cpu.backend import CpuBackend


def _explode(block):
    raise AssertionError("the array was computed")


def untouchable(shape=(8, 8), chunks=3, dtype=np.float32):
    zeros = da.zeros(shape, chunks=chunks, dtype=dtype)
    return zeros.map_blocks(_explode, meta=np.empty((0,) * len(shape), dtype))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: pypool.max_pool(x, 3, 2, 1, return_mask=True)[1],
        lambda x: pypool.avg_pool(x, 3, nan_policy="omit"),
        lambda x: pypool.lp_pool(x, 3),
        lambda x: pypool.stochastic_pool(x, 3),
        lambda x: pypool.adaptive_avg_pool(x, 3),
        lambda x: pypool.global_max_pool(x, keepdims=False),
        lambda x: pypool.max_pool_backward(x, x, (16, 16), 2),
        lambda x: pypool.avg_pool_backward(x, (16, 16), 2),
        lambda x: pypool.max_unpool(np.zeros((8, 8)), x, (16, 16), 2),
        lambda x: pypool.eltwise("prod", [np.ones((8, 8), np.float32), x]),
        lambda x: pypool.LpPool(2)(x),
    ],
)
def test_nothing_is_computed_until_asked(call):
    result = call(untouchable())
    with pytest.raises(AssertionError, match="was computed"):
        result.compute(scheduler="sync")


@pytest.mark.parametrize(
    ("wrap", "options", "error", "message"),
    [
        (xarray.DataArray, {}, TypeError, r"lazy DataArray.*x\.data"),
        (lambda x: [x[0], x[1]], {}, TypeError, "dask.array.stack"),
        (lambda x: [np.ones(8), x[1]], {}, TypeError, r"x\[1\] is a lazy"),
        (lambda x: [[1.0, 2.0], (3.0, x[0, 0])], {}, TypeError, r"x\[1\]\[1\] is a lazy"),
        (lambda x: x[x[:, 0] > 0], {}, ValueError, r"unknown chunk sizes.*compute_chunk_sizes"),
        (lambda x: x.astype(complex), {}, TypeError, "complex128"),
        (lambda x: x, {"out": np.empty((4, 4), np.float32)}, TypeError, "out.*dask.array.store"),
        (lambda x: x, {"device": "cuda"}, ValueError, "CPU only"),
        (lambda x: x[:1], {}, ValueError, "no output"),
    ],
)
def test_refusals_compute_nothing(wrap, options, error, message):
    x = wrap(untouchable())
    with pytest.raises(error, match=message):
        pypool.max_pool(x, 2, **options)


def test_an_xarray_in_memory_is_an_ordinary_array():
    assert pypool.max_pool(xarray.DataArray([1, 5, 7, 2]), 2).tolist() == [5, 7]


@pytest.mark.parametrize("function", [pypool.max_pool_backward, pypool.max_unpool])
@pytest.mark.parametrize("entry", [0, 4, 8, -2, 6.5, np.nan, 2.0**70])
def test_a_bad_mask_entry_is_named_in_the_whole_array(function, entry):
    mask = da.from_array(np.array([0, 2, 4, entry]), chunks=2)
    result = function(da.ones(4, chunks=2), mask, (8,), 2)
    with pytest.raises(ValueError, match=r"mask\[3\] is .*in that output's window"):
        result.compute(scheduler="sync")


def test_unpooling_whole_planes_takes_any_cell():
    y, mask = da.ones((2, 2), chunks=(1, 2)), np.array([[3, 0], [2, 1]])
    unpooled = pypool.max_unpool(y, mask, (2, 4), (2,))
    assert unpooled.compute().tolist() == [[1, 0, 0, 1], [0, 1, 1, 0]]


def test_a_kernel_error_names_its_block():
    x = da.from_array(np.array([1.0, 1.0, 1.0, -1.0]), chunks=2)
    with pytest.raises(ValueError, match=r"block \[2:4\]: x\[1\] is -1"):
        pypool.stochastic_pool(x, 2).compute(scheduler="sync")


def test_indices_past_32_bits():
    x = da.ones((50_000, 100_000), chunks=2000, dtype=np.uint8)
    y, mask = pypool.max_pool(x, 2, return_mask=True)
    assert mask.dtype == np.int64
    assert mask[-1, -1].compute() == x.size - 100_002
    unpooled = pypool.max_unpool(y, mask, x.shape, 2)
    assert unpooled[-2:, -2:].compute().tolist() == [[1, 0], [0, 0]]


def _edges(array):
    graph = dict(array.dask)
    return sum(len(dask.core.get_dependencies(graph, key)) + 1 for key in graph)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: pypool.max_pool(x, 3, 2, 1),
        lambda x: pypool.max_pool(x, x.shape[0] // 4, 1, "same"),
        lambda x: pypool.avg_pool_backward(x, x.shape, x.shape[0] // 4, 1, "same"),
        lambda x: pypool.adaptive_max_pool(x, x.shape[0] // 7),
        lambda x: pypool.global_avg_pool(x),
    ],
)
def test_the_graph_grows_linearly(call):
    small, large = (_edges(call(da.ones(5 * count, chunks=5))) for count in (40, 400))
    assert large < 11 * small


def test_aligned_chunks_are_kept_and_need_no_neighbours():
    x = da.ones((12, 12), chunks=(4, 6))
    y = pypool.max_pool(x, 2)
    assert y.chunks == ((2, 2, 2), (3, 3))
    assert len(y.dask) == 3 * x.npartitions  # read, pool, pick
    assert pypool.avg_pool_backward(y, x.shape, 2).chunks == x.chunks
    assert pypool.max_pool(x, 3, 1, "same").chunks == x.chunks


@pytest.mark.parametrize(
    "call",
    [
        lambda x: pypool.global_max_pool(x, return_mask=True),
        lambda x: pypool.global_avg_pool(x, nan_policy="omit"),
        lambda x: pypool.adaptive_avg_pool(x, 33),
        lambda x: pypool.max_pool(x, 5, 3, 2),
    ],
)
def test_no_task_holds_the_whole_plane(call):
    sizes = []

    def measure(key, result, *_):
        sizes.extend(map(np.size, result if isinstance(result, tuple) else [result]))

    with Callback(posttask=measure):
        dask.persist(call(da.ones((100, 100), chunks=20)), scheduler="sync", optimize_graph=False)
    assert 20 * 20 <= max(sizes) <= 30 * 30


def test_names_follow_the_arguments():
    x = da.arange(12.0, chunks=5)
    assert pypool.max_pool(x, 2).name == pypool.max_pool(x, 2).name
    results = [
        *(pypool.max_pool(x, 2), pypool.min_pool(x, 2), pypool.max_pool(x + 1, 2)),
        *(pypool.max_pool(x, 2, 1), pypool.avg_pool(x, 2), pypool.avg_pool(x, 2, dtype="f4")),
        *(pypool.stochastic_pool(x, 2, rng=seed) for seed in (1, 2)),
        *(pypool.eltwise("sum", [x, x], coeffs=[1, c]) for c in (1, 2)),
    ]
    assert len({result.name for result in results}) == len(results)


def test_kernels_use_one_thread_inside_a_task(monkeypatch):
    overrides = []

    def spy(run):
        def spying(*args):
            overrides.append(_core.set_local_threads(1))
            return run(*args)

        return spying

    monkeypatch.setattr(CpuBackend, "run", spy(CpuBackend.run))
    x = da.ones((8, 8), chunks=4)
    results = [pypool.max_pool(x, 2), pypool.global_avg_pool(x), pypool.eltwise("sum", [x, x])]
    dask.compute(results, scheduler="sync")
    assert set(overrides) == {1}
    assert _core.set_local_threads(0) == 0


def test_importing_pypool_does_not_import_dask(tmp_path):
    code = "import sys, pypool; pypool.max_pool([1, 2], 2); assert 'dask' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_the_gradients_of_many_inputs_share_one_graph():
    layer = pypool.Eltwise("prod")
    layer([da.full(2, 1.0 + (n == 7), name=f"input-{n}") for n in range(50)])
    gradients = layer.backward(np.ones(2))
    assert len({id(gradient.dask) for gradient in gradients}) == 1
    gradients[0].dask.validate()
    assert [dx[0] for dx in dask.compute(*gradients)] == [2 - (n == 7) for n in range(50)]


def test_query_planning_is_refused_by_name(tmp_path):
    code = """
import dask, pytest
dask.config.set({"array.query-planning": True})
import dask.array as da, pypool
with pytest.raises(TypeError, match="array.query-planning"):
    pypool.max_pool(da.ones(4, chunks=2), 2)
assert pypool.max_pool([1, 2], 2).tolist() == [2]
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_explain_computes_nothing():
    x = untouchable()
    calls = (pypool.max_pool, x, 2), (pypool.global_avg_pool, x), (pypool.eltwise, "sum", [x, x])
    reports = [pypool.explain(*call) for call in calls]
    assert [report.loop for report in reports] == ["tiles", "tree", "blockwise"]
    assert [report.output_shape for report in reports] == [(4, 4), (1, 1), (8, 8)]
    assert {report.backend for report in reports} == {"dask"}
