"""Stand-ins for PyTorch's CUDA side, CuPy and JAX, so that what is written for a card runs without.

That finds a wrong argument or a wrong expected value. It does not show how the real libraries
behave, and its streams work at once, so it cannot find a missing wait either.
"""

import contextlib
from collections.abc import Iterator

from gpu import cupy_stand_in, foreign, jax_stand_in, rig, torch_cuda_stand_in


@contextlib.contextmanager
def stand_ins(launches: bool = True) -> Iterator[None]:
    """Without `launches`, kernels do nothing."""
    with (
        foreign.primary_context(),  # the stand-ins' streams are PyCUDA's
        rig.switched(eager=True, dry=not launches),
        torch_cuda_stand_in.on_the_emulator(),
        cupy_stand_in.on_the_emulator(),
        jax_stand_in.on_the_emulator(),
    ):
        yield
