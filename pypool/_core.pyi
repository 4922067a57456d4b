"""The binding to the planner and the CPU kernels, which is built from ``pyx/python/``."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVarTuple, Unpack

from ._backends.base import Work
from ._backends.cpu.levels import LevelLayout
from ._backends.cpu.views import View
from ._backends.numpy_arrays import Allocation
from ._spec.dtypes import DType, HostArray
from ._spec.operations import OperationRow, Options
from ._spec.plan import Axis, Geometry
from ._spec.planning import Request

_T = TypeVar("_T")
_T_co = TypeVar("_T_co", covariant=True)
_Arguments = TypeVarTuple("_Arguments")

# Records

@final
class Deferred(Generic[_T_co]):
    """A call that has not been made yet, such as the one that checks a function's arguments.

    `prepared` takes it as part of its key, so a call like an earlier one never has to make it.
    """

    arguments: tuple[object, ...]

    def resolve(self) -> _T_co: ...

def defer(
    function: Callable[[Unpack[_Arguments]], _T], /, *arguments: Unpack[_Arguments]
) -> Deferred[_T]: ...
def resolve(value: _T | Deferred[_T], /) -> _T:
    """The result of a deferred call. Anything else stands for itself."""

@final
class ByRole(Generic[_T_co]):
    """Something for each array of a call: the array itself, its type, or its layout.

    Going backward, the source is dy and the target is dx, and x and y are the arrays of the forward
    pass. The mask is read or written, as the operation says. `where` has a boolean for each cell,
    and `gaps` gets one for each output. `weights` has a number for each cell. An elementwise
    operation reads `terms`, and going backward writes `gradients`. None stands for whatever a call
    does not have.

    A slot is a field's name, with the position in it for `terms` and `gradients`, and else None.
    """

    def __new__(
        cls,
        source: _T_co | None = None,
        target: _T_co | None = None,
        mask: _T_co | None = None,
        x: _T_co | None = None,
        y: _T_co | None = None,
        where: _T_co | None = None,
        gaps: _T_co | None = None,
        weights: _T_co | None = None,
        terms: tuple[_T_co | None, ...] = (),
        gradients: tuple[_T_co | None, ...] = (),
        ranges: tuple[Any, ...] = (),
    ) -> ByRole[_T_co]: ...
    @property
    def source(self) -> _T_co | None: ...
    @property
    def target(self) -> _T_co | None: ...
    @property
    def mask(self) -> _T_co | None: ...
    @property
    def x(self) -> _T_co | None: ...
    @property
    def y(self) -> _T_co | None: ...
    @property
    def where(self) -> _T_co | None: ...
    @property
    def gaps(self) -> _T_co | None: ...
    @property
    def weights(self) -> _T_co | None: ...
    @property
    def terms(self) -> tuple[_T_co | None, ...]: ...
    @property
    def gradients(self) -> tuple[_T_co | None, ...]: ...
    @property
    def ranges(self) -> tuple[Any, ...]:
        """The Ranges of the listed axes. They are no arrays, and have no slots."""

    def with_ranges(self, ranges: tuple[Any, ...]) -> ByRole[_T_co]: ...
    def items(self) -> list[tuple[tuple[str, int | None], _T_co]]:
        """The slot and the entry of each that is present."""

    def __getitem__(self, slot: tuple[str, int | None]) -> _T_co | None: ...
    def updated(self, changes: Mapping[tuple[str, int | None], _T | None]) -> ByRole[_T_co | _T]:
        """A copy with other entries in some slots."""

    def replace(self, **changes: _T | None) -> ByRole[_T_co | _T]:
        """A copy with other entries in some of the fields that hold one each."""

    def map(self, function: Callable[[_T_co], _T | None]) -> ByRole[_T]:
        """Apply a function to each entry that is present."""

# The planner: see pyx/core/planner/planner.pxd. Types are numbered as in TYPE_NAMES, and -1 stands
# for none.

TYPE_NAMES: tuple[str, ...]
OPERATIONS: list[OperationRow]

# Ways of rounding the number of windows.
FLOOR: int
CEIL: int  # drops a last window that starts past the data
CEIL_KEEP: int  # drops nothing: Caffe without padding
TRUNCATE: int  # Paddle's

class Refusal(Exception):
    """The planner's verdict against a request. The caller words it."""

    cause: Literal[
        "extent too large",
        "no output",
        "empty window",
        "too many units",
        "unreasonable",
        "nodata not in x",
        "pad_value not in x",
        "fill not in result",
        "nodata not in result",
        "gaps without fill",
        "mask too narrow",
        "mask unsigned",
        "footprint not taken",
        "weights not taken",
        "negative weights",
        "ranges not taken",
        "bad image",
        "bad coordinate",
    ]
    found: int
    limit: int
    reason: str

MOST_FOOTPRINT_ENTRIES: int
MOST_TAP_WEIGHTS: int

@final
class FootprintTable:
    """Owns the kernels' table for a dense footprint of three dimensions."""

    def __new__(cls, flags: NDArray[np.uint8]) -> FootprintTable: ...

@final
class WeightsTable:
    """Owns the kernels' table for the finite weights of one axis."""

    def __new__(cls, values: NDArray[np.float64]) -> WeightsTable: ...

def plan_sliding_axis(window: Axis, padding: str | None, rounding: int) -> Axis:
    """Give the axis its outputs, and its padding if that is named by a rule."""

def plan_adaptive_axis(window: Axis, by_area: bool) -> Axis:
    """Give the windows to an axis that has only its length and its outputs."""

def result_type(options: Options, source_type: int) -> int: ...
def plan_job(request: Request) -> tuple[Options, Options | None, int]:
    """Give the options of the job, those of its gradient, and the type of its mask."""

# The size arithmetic, for the dialects that have their own rules about it.

def count_windows(
    rounding: int, length: int, extent: int, stride: int, before: int, after: int
) -> int: ...
def caffe_rounding(ceil_mode: bool, any_axis_padded: bool) -> int: ...
def same_padding(length: int, extent: int, stride: int, lower: bool) -> tuple[int, int]: ...
def find_empty_window(window: Axis) -> int:
    """The number of a window that has no tap on a real cell, or -1."""

def is_whole_axis(window: Axis) -> bool: ...
def replace_places_by_cells(window: Axis, places: NDArray[np.int64]) -> None:
    """Overwrite each place along a padded axis with the cell that it stands for."""

# The processor, threads and memory

def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...
def has_openmp() -> bool: ...
def cpu_quota(cgroup: bytes, mountinfo: bytes) -> int: ...
def set_num_threads(count: int) -> None: ...
def get_num_threads() -> int: ...
def set_local_threads(count: int) -> int:
    """Override the thread count for calls from this thread (0: no override); gives the old one."""

def set_result_cache_size(size: int) -> None: ...
def get_result_cache_size() -> int: ...
def allocate(
    shape: tuple[int, ...], dtype: DType, transposition: tuple[int, ...] | None
) -> HostArray: ...

# Jobs on the CPU

LOOPS: tuple[str, ...]  # the names in pyx/core/choice/loops.h, in order of preference

def disable_loops(names: Iterable[str]) -> None:
    """Make later calls avoid exactly these loops, unless no other loop can run a job.

    This is for tests and measurements. It affects all threads, and forgets the prepared calls.
    """

def disable_variant(row: int | None) -> None:
    """Likewise avoid one optional row of pyx/core/choice/variants.h, counted from 0, or none."""

def limit_scratch(size: int | None) -> None:
    """Likewise make tiles shrink until they need about this many bytes, or lift that limit."""

# Above its POSITION_BITS, the fault of a refused result has one of these causes, or else 0.
IS_NAN: int
EQUALS_FILL: int
BAD_WEIGHT: int  # then the position is that of a weight
POSITION_BITS: int

class PreparedJob:
    def __init__(
        self, options: Options, geometry: Geometry, types: ByRole[int], views: ByRole[View]
    ) -> None:
        """Choose the loop for planned options. An array without a view is dense and native.

        An elementwise job's terms all have the type of x, and its gradients that of the target.
        Going forward, its source has the type of x too.
        """

    def describe(self) -> Work: ...
    def run(self, arrays: ByRole[HostArray], key: int = 0) -> int:
        """Give -1, or the position of the first bad mask entry, bad input or refused result."""

LEVELS_PER_JOB: int
STATE_BYTES: int

class PreparedPyramid(PreparedJob):
    def __init__(
        self,
        options: Options,
        geometry: Geometry,
        types: ByRole[int],
        views: ByRole[View],
        levels: Sequence[LevelLayout],
        resumed_weight: int | None,
        saves: bool,
    ) -> None:
        """See pyx/stages/pyramid/pyramid.pyx. The geometry is that of the first level.

        With a `resumed_weight`, the source holds dense saved states of up to so many cells each.
        """

    def run_levels(
        self,
        arrays: ByRole[HostArray],
        levels: list[ByRole[HostArray]],
        saved_states: HostArray | None,
    ) -> int:
        """Give -1, or the fault of a refused result, whose position is its level's number."""

@final
class DirectCall:
    def __init__(self, job: PreparedJob, allocations: ByRole[Allocation]) -> None: ...
    def run(self, arrays: ByRole[HostArray], key: int, /) -> ByRole[HostArray] | None:
        """Allocate the results that are not given, run the job, and give all its arrays.

        It gives None if arrays may overlap or the job faults, which the caller must then handle.
        """

def are_plain(device: object, arrays: ByRole[object], /) -> bool:
    """Whether the call is the CPU's, and each array is a NumPy array of no subclass."""

# The label counts of mode pyramids: see pyx/loops/labels/labels.pxd.

LABEL_COUNT_BYTES: int
WINDOW_COUNTS: DType

def count_labels(
    cells: HostArray,
    where: HostArray | None,
    kernel: Sequence[int],
    options: Options,
    type: int,
    first_position: int,
    steps: Sequence[int],
) -> tuple[HostArray, bytes]:
    """Count the labels in the windows that tile `cells`.

    It gives a WINDOW_COUNTS for each window, and the list of counts that those refer to. A cell's
    position in x is `first_position` plus its index times `steps`.
    """

def merge_label_counts(
    windows: HostArray, counts: bytes, kernel: Sequence[int], options: Options, type: int
) -> tuple[HostArray, bytes]:
    """Do as `count_labels` does, from its results for the level below."""

# The cache of prepared calls

class Keyed:
    """An immutable object of pypool's, for which its attribute `cache_key` stands in a key."""

def prepared(function: Callable[[Unpack[_Arguments]], _T], /, *arguments: Unpack[_Arguments]) -> _T:
    """``function(*arguments)``, kept for later calls with the same values and types.

    A NumPy array in a ByRole counts only by its shape, strides, type, alignment and writability.
    A small array of integers or booleans elsewhere counts by its values. With any other argument
    that could change, nothing is kept.
    """

def key_of(numbers: tuple[object, ...]) -> object:
    """A `cache_key` that is quicker to read than the nested tuples of plain numbers are."""

def digest_of(array: HostArray) -> bytes:
    """A hash of the cells in C order, which stands for them in a key."""

def forget_prepared() -> None: ...

# Ranges and regions: see pyx/core/bounds.pxd and pyx/core/regions.pxd.

class BoundsTable:
    """Surveyed bounds, which nobody may change. Both are dense arrays of int32, or of int64."""

    starts: NDArray[Any]
    stops: NDArray[Any]
    first_bad: int  # the first range that starts below 0 or stops before its start, or -1
    end: int  # the greatest stop
    def __init__(self, starts: NDArray[Any], stops: NDArray[Any]) -> None: ...

def list_trailing(
    times: NDArray[Any],
    offsets: NDArray[Any],
    reach: float,
    holds_own_time: bool,
    starts: NDArray[Any],
    stops: NDArray[Any],
) -> int:
    """Write each cell's window within its group. Give the first time out of order, or -1."""

def list_runs(labels: NDArray[Any]) -> NDArray[np.int64]:
    """Where each run of equal int32 or int64 starts, and then their number."""

def sort_by_counting(labels: HostArray, count: int) -> tuple[HostArray, HostArray]:
    """Each int64 label's place in a stable sort, and the offsets of the `count` labels there."""

MOST_BINS: int
MOST_SAMPLES: int

class RegionTable:
    """The bins of some boxes. It raises a Refusal for a bad box."""

    def __init__(
        self,
        boxes: NDArray[Any],
        shape: tuple[int, ...],
        bins: tuple[int, int],
        scale: float,
        averages: bool,
        sampling_ratio: int,
        aligned: bool,
        is_single: bool,
    ) -> None: ...
    def content(self) -> tuple[bytes, tuple[int, int, int, int]]:
        """Its bytes, and the offsets of its four arrays in them."""

    def run(self, arrays: ByRole[NDArray[Any]], backward: bool, fill_lowest: bool) -> int: ...
    def describe(self, arrays: ByRole[NDArray[Any]]) -> Work: ...
