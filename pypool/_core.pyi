from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ._plan import Axis, Geometry
from ._rule import EltwiseRule, Rule

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Ways of rounding the number of windows.
FLOOR: int
CEIL: int  # drops a last window that starts past the data
CEIL_KEEP: int  # drops nothing: Caffe without padding
TRUNCATE: int  # Paddle's

def count_windows(
    rounding: int, length: int, extent: int, stride: int, before: int, after: int
) -> int: ...
def caffe_rounding(ceil_mode: bool, any_axis_padded: bool) -> int: ...
def same_padding(length: int, extent: int, stride: int, lower: bool) -> tuple[int, int]: ...
def adaptive_axis(length: int, outputs: int) -> tuple[int, int, int, int, int, int, int, bool]: ...
def find_empty_window(axis: Axis) -> int: ...
def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...
def has_openmp() -> bool: ...
def set_num_threads(count: int) -> None: ...
def get_num_threads() -> int: ...
def set_local_threads(count: int) -> int:
    """Override the thread count for calls from this thread (0: no override); gives the old one."""

class WindowJob:
    def __init__(self, geometry: Geometry, rule: Rule, *type_numbers: int) -> None: ...
    def run(self, source: Any, target: Any, mask: Any, x: Any, y: Any) -> int: ...

def eltwise(
    rule: EltwiseRule,
    inputs: Sequence[Any],
    dy: Any,
    targets: Sequence[Any],
    mask: Any,
    *type_numbers: int,
) -> int: ...
def allocate(shape: tuple[int, ...], dtype: Any, transposition: tuple[int, ...] | None) -> Any: ...
def memoized(function: _Function) -> _Function: ...

class Replays:
    def record(
        self,
        settings: tuple[Any, ...],
        arrays: tuple[Any, Any, Any],
        job: WindowJob,
        target_spec: Any,
        mask_spec: Any,
        context: Any,
    ) -> None: ...
    def replay(
        self, settings: tuple[Any, ...], arrays: tuple[Any, Any, Any]
    ) -> tuple[Any, Any, Any] | None: ...
