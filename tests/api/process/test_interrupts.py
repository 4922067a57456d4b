"""A signal stops a call that is under way.

Each call here would take many seconds. One that ignored the signal would raise only once it had
written all of its result, or would outlast the limit on CPU time.
"""

import signal
import sys

import numpy as np
import pytest

import pypool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs timers and free zero pages")

ENDLESS = {
    "lp": "pypool.lp_pool(x[:10**7], 10**6, 1, p=3)",
    "lp-window": "pypool.lp_pool(x, x.size // 2 - 1, p=3)",
    "stochastic": "pypool.stochastic_pool(x[:10**7], 10**6, 1)",
    "eltwise": "pypool.eltwise('sum', [x[:10**7]] * 10**5)",
    "eltwise-max": "pypool.eltwise('max', [x[:10**8]] * 10**5)",
    "pyramid": "pypool.pyramid(numpy.broadcast_to(x[:2**20], (2**20, 2**20)), factor=2**10)",
    "mode-pyramid": "pypool.pyramid(numpy.broadcast_to(x[:2**20], (2**20,) * 2), 'mode', 2**20)",
    "area": "pypool.area_pool(numpy.broadcast_to(x[:2**20], (2**20, 2**20)), 3, nodata=1)",
    "unequal-threads": "pypool.lp_pool(x[:2**30], 2**30, 2**30, [(2**30 - 1, 1)], p=3)",
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("call", ENDLESS.values(), ids=ENDLESS)
def test_ctrl_c_ends_an_endless_call(python, call, threads):
    script = f"""
        import _thread, resource, signal, threading, numpy, pypool
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        pypool.set_num_threads({threads})
        x = numpy.zeros(2**32, "u1")
        try:
            threading.Timer(0.3, _thread.interrupt_main).start()
            {call}
        except KeyboardInterrupt:
            print(pypool.avg_pool(numpy.ones((1000, 1000)), 2).sum())
    """
    assert python("-c", script).stdout == "250000.0\n"


@pytest.fixture
def alarms():
    """Calls a handler as often as pypool lets it."""

    def start(handler):
        def ring(*_):
            if not busy:  # a slow handler must not be called from within itself without end
                busy.append(True)
                handler()
                busy.clear()

        busy = []
        signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)

    before = signal.getsignal(signal.SIGALRM)
    yield start
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


def test_a_handler_that_returns_leaves_the_result_whole(alarms):
    x, inner = np.ones(20_000), []
    alarms(lambda: inner.append(pypool.max_pool(np.full((600, 600), np.nan), 2).size))
    assert (pypool.lp_pool(x, 10_000, 1) == 100).all()
    assert set(inner) == {300 * 300}


def test_an_interrupted_layer_keeps_its_last_pass(alarms):
    layer = pypool.LpPool(10**6, 1, "same", p=1)
    layer([3.0, -4.0])
    out = np.full(10**6, -1.0)

    def interrupt():
        if out[0] != -1:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    alarms(interrupt)
    with pytest.raises(KeyboardInterrupt):
        layer(np.ones(10**6), out=out)
    assert out[-1] == -1
    assert layer.backward([1.0, 1.0]).tolist() == [2.0, -2.0]
