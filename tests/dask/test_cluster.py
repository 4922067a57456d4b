"""Tasks travel to other processes."""

import dask.array as da
import numpy as np
import strategies
from checks import assert_same
from distributed import Client, LocalCluster

import pypool


def _everything(x):
    window = {"kernel": 3, "stride": 2, "padding": 1, "ceil_mode": True}
    y, mask = pypool.max_pool(x, **window, return_mask=True)
    return [
        *(y, mask),
        pypool.max_pool_backward(y, mask, x.shape, **window),
        pypool.max_unpool(y, mask, x.shape, **window),
        pypool.avg_pool(x, 4),
        pypool.stochastic_pool(abs(x), 2, rng=1),
        pypool.adaptive_max_pool(x, 7),
        *pypool.global_max_pool(x, return_mask=True),
        pypool.eltwise("prod", [x, x]),
    ]


def test_two_worker_processes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = strategies.data((90, 70), np.float32, "spread")
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        # The scheduler serves health checks over HTTP even without a dashboard.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    )
    with cluster, Client(cluster) as client:
        lazy = _everything(da.from_array(x, chunks=(25, 19)))
        for actual, expected in zip(client.compute(lazy, sync=True), _everything(x), strict=True):
            assert_same(actual, expected)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(executed) == 2
    assert all(executed.values())
