"""Import the named modules in order, run each library's threads, and fork."""

import importlib
import multiprocessing
import sys

for name in sys.argv[1:]:
    importlib.import_module(name)

import numpy as np  # noqa: E402
import sklearn.cluster  # noqa: E402
import threadpoolctl  # noqa: E402
import torch  # noqa: E402

import pypool  # noqa: E402

x = np.random.default_rng(0).random((4, 8, 512, 512), np.float32)
expected = torch.nn.functional.max_pool2d(torch.from_numpy(x), 2).numpy()


def pool():
    np.testing.assert_array_equal(pypool.max_pool(x, 2), expected)


with threadpoolctl.threadpool_limits(2):
    assert pypool.get_num_threads() == 2
    pool()
    sklearn.cluster.KMeans(2, n_init=1, random_state=0).fit(x[0, 0].reshape(-1, 8))
    pool()
    child = multiprocessing.get_context("fork").Process(target=pool, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0, child.exitcode
with threadpoolctl.threadpool_limits(1):
    assert pypool.get_num_threads() == 1
    pool()

runtimes = threadpoolctl.ThreadpoolController().select(user_api="openmp").info()
paths = [runtime["filepath"] for runtime in runtimes if "scikit_learn" not in runtime["filepath"]]
assert len(paths) == 1, paths
print("ok")
