"""gevent replaces Python's threads with greenlets, which must not keep Ctrl-C from a call."""

import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="needs timers and free zero pages")
def test_a_signal_ends_an_endless_call(python):
    script = """
        from gevent import monkey
        monkey.patch_all()
        import resource, signal, numpy, pypool
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        x = numpy.zeros(10**7, "u1")
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            pypool.lp_pool(x, 10**6, 1, p=3)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert python("-c", script).stdout == "stopped\n"
