from collections.abc import Sequence
from typing import Any

from ._spec.plan import Axis

TYPE_NAMES: tuple[str, ...]  # by their numbers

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
def exceeded_limit(
    windows: Sequence[Axis], planes: float, operation: int, first_tie: bool
) -> str | None:
    """Why a call would need unreasonable time or memory."""

def find_empty_window(axis: Axis) -> int: ...
def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...
def has_openmp() -> bool: ...
def cpu_quota(cgroup: bytes, mountinfo: bytes) -> int: ...
def set_result_cache_size(size: int) -> None: ...
def get_result_cache_size() -> int: ...
def set_num_threads(count: int) -> None: ...
def get_num_threads() -> int: ...
def set_local_threads(count: int) -> int:
    """Override the thread count for calls from this thread (0: no override); gives the old one."""

LOOPS: tuple[str, ...]

# pyx/core/operations.h, by number: name; direction ("to_outputs", "to_cells" or "elementwise");
# mask (None, "writes", "in_window" or "in_range"); what it reads of the forward pass (None,
# "x_if_omitting", "x" or "x_and_y"); and the number of its gradient.
OPERATIONS: tuple[tuple[str, str, str | None, str | None, int | None], ...]

# Types are numbered as in TYPE_NAMES, and -1 stands for none.
def result_type(operation: int, source_type: int, method: int) -> int: ...
def compact_mask_type(taps: float) -> int: ...
def index_mask_type(cells: int) -> int: ...
def largest_index(type: int) -> int: ...
def is_whole_axis(axis: Axis) -> bool: ...

class PreparedJob:
    def __init__(
        self,
        operation: int,
        options: Any,
        sizes: tuple[int, Sequence[Axis], int],
        types: Sequence[int],
        coeffs: Sequence[float] = ...,
        layouts: Sequence[tuple[Sequence[Sequence[tuple[int, int]]], bool, bool] | None] = ...,
        bits: Sequence[int | None] = ...,
    ) -> None:
        """`sizes` are outer, three axes and inner; elementwise they are (cells, (), 1).

        `types` are those of source, target, mask, x and y, and then perhaps of where and gaps.
        `bits` are those of nodata, fill, the avoided value and pad_value. An elementwise job has
        one of `coeffs` per input, and its x is the list of inputs, whose type the source has too
        going forward.
        """

    def describe(self) -> tuple[str, str, int, int]:
        """The loop, the threads that a run would use now, and the scratch bytes of each."""

    def run(
        self,
        source: Any,
        target: Any,
        mask: Any,
        x: Any,
        y: Any,
        key: int = 0,
        where: Any = None,
        gaps: Any = None,
    ) -> int:
        """-1, or the position of the first bad mask entry, stochastic input or refused result.

        The target of an elementwise gradient is a list, with None for those that are not wanted.
        """

# Above its POSITION_BITS, the fault of a refused result has one of these causes, or else 0.
IS_NAN: int
EQUALS_FILL: int
POSITION_BITS: int

LEVELS_PER_JOB: int
PARTIAL_BYTES: int

class PreparedPyramid:
    def __init__(
        self,
        options: Any,
        sizes: tuple[int, Sequence[int], int],
        types: Sequence[int],
        layouts: Sequence[Any],
        levels: Sequence[tuple[Sequence[tuple[int, int, int, int]], int, Any, Any]],
        weight: int,
        resumes: bool,
        bits: Sequence[int | None],
    ) -> None:
        """See pyx/core/pyramid.pxd. `sizes` are the source's outer, three lengths and inner.

        `types` are those of x, the targets, where and the gaps, and `layouts` those of the source
        and where. A level has, for each axis, its outputs and its window, cell and offset units;
        then its weight, and the layouts of its target and gaps. `weight` is the source's.
        """

    def describe(self) -> tuple[str, str, int, int]: ...
    def run(
        self,
        source: Any,
        where: Any,
        targets: Sequence[Any],
        gaps: Sequence[Any],
        partials: Any = None,
    ) -> int:
        """-1, or the number of the first level with a refused result, counting from 1."""

LABEL_COUNT_BYTES: int
WINDOW_COUNTS: Any

def count_labels(
    cells: Any,
    where: Any,
    kernel: Sequence[int],
    options: Any,
    type: int,
    nodata: int | None,
    first_position: int,
    steps: Sequence[int],
) -> tuple[Any, bytes]:
    """Count the labels in the windows that tile `cells`: see pyx/loops/labels/labels.pxd.

    It gives a WINDOW_COUNTS for each window, and the list of counts that those refer to. `nodata`
    is given by its bits. A cell's position in x is `first_position` plus its index times `steps`.
    """

def merge_label_counts(
    windows: Any, counts: bytes, kernel: Sequence[int], options: Any, type: int
) -> tuple[Any, bytes]:
    """Do as `count_labels` does, from its results for the level below."""

def allocate(shape: tuple[int, ...], dtype: Any, transposition: tuple[int, ...] | None) -> Any: ...

class Keyed: ...

def prepared(spelling: tuple[Any, ...], operands: tuple[Any, ...] = (), /) -> Any:
    """``spelling[0](*spelling[1:], *operands)``, kept for calls with the same values and types.

    A NumPy array among the operands counts only by its shape, strides, type, alignment and
    writability. With an argument that could change, such as any other array, nothing is kept.
    """

def key_of(numbers: tuple[Any, ...]) -> object:
    """A `cache_key` that is quicker to read than the nested tuples of plain numbers are."""

def forget_prepared() -> None: ...
def are_plain(device: Any, arrays: tuple[Any, ...], /) -> bool:
    """Whether the call is the CPU's, and each array is None or its own view."""

class DirectCall:
    def __init__(self, job: PreparedJob, *allocations: tuple[Any, ...] | None) -> None: ...
    def run(
        self, source: Any, mask: Any, x: Any, y: Any, out: Any, mask_out: Any, key: int, /
    ) -> tuple[Any, Any] | None:
        """The results; or None if operands overlap or the job faults, for the full path to see."""
