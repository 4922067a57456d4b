"""Run a test on the CPU, and on the GPU too under ``tests/cuda/run.sh``."""

import pytest
from gpu import rig

from pypool import caffe

pytest.register_assert_rewrite("legacy.running")


@pytest.fixture(params=["cpu", "gpu"] if rig.DEVICES else ["cpu"])
def mode(request):
    if request.param == "gpu":
        caffe.set_mode_gpu()
    yield request.param
    caffe.set_mode_cpu()
