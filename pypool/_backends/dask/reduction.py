"""Global pooling as a tree over the chunks, so that no task holds a whole plane.

Each chunk gives a partial result for each of its planes, and tasks merge those a few at a time.
`partials.py` says what a partial result holds.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from ... import _core
from ..._spec.plan import Shape
from ..._spec.planning import Job
from ..base import present
from ..cpu.kernels import HostArrays
from . import partials
from .arrays import LazyArrays
from .graph import Graph, Node, grid
from .tiling import Region, chunk_spans

_FAN_IN = 8

_Partial = TypeVar("_Partial")


def applies(job: Job, operands: LazyArrays) -> bool:
    """Whether each window is a whole plane of several chunks, whose results can be merged."""
    plan, source = present(job.plan), present(operands.source)
    return (
        (partials.has_totals(job) or partials.has_extrema(job))
        and source.dtype.kind != "c"
        and all(map(_core.is_whole_axis, plan.windows))
        and not (plan.has_edges or plan.footprint)
        and any(source.numblocks[axis] > 1 for axis in plan.axes)
    )


def reduce(graph: Graph, job: Job, operands: LazyArrays) -> LazyArrays:
    """Add the tree's tasks to the graph, and give the job's results."""
    if partials.has_totals(job):
        return _tree(
            graph, job, operands, partials.totals_of, partials.add_totals, partials.finish_totals
        )
    return _tree(
        graph, job, operands, partials.extrema_of, partials.merge_extrema, partials.finish_extrema
    )


def _tree(
    graph: Graph,
    job: Job,
    operands: LazyArrays,
    of_chunk: Callable[[Job, Region, HostArrays], _Partial],
    merge: Callable[[Job, list[_Partial]], _Partial],
    finish: Callable[[Job, Region, list[_Partial]], HostArrays],
) -> LazyArrays:
    """Build a tree for each chunk of the result. `finish` makes the last merge too."""
    axes, spans = present(job.plan).axes, chunk_spans(present(operands.source).chunks)
    blocks = graph.gather(operands, lambda _: spans)
    queues: dict[Shape, list[Node[_Partial]]] = defaultdict(list)
    for index, leaf in graph.add_each("chunk", partial(of_chunk, job), spans, blocks).items():
        queues[tuple(0 if axis in axes else n for axis, n in enumerate(index))].append(leaf)

    kept = [[range(1)] if axis in axes else along for axis, along in enumerate(spans)]
    roots = {}
    for index, region in grid(kept):
        # Each merge takes its inputs from the front of the queue, and joins the back.
        queue, taken = queues[index], 0
        while len(queue) - taken > _FAN_IN:
            group = queue[taken : taken + _FAN_IN]
            queue.append(graph.add("merge", (*index, taken), partial(merge, job), group))
            taken += _FAN_IN
        roots[index] = graph.add("finish", index, partial(finish, job, region), queue[taken:])
    return graph.results(roots, kept, job.results)
