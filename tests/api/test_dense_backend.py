"""What the CPU and CUDA back ends share: checks against the plan, overlaps, and long copies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pypool
from pypool._backends.base import Result
from pypool._backends.cpu import CPU, CpuBackend
from pypool._backends.layout import PIECE_CELLS
from pypool._backends.overlap import overlap_groups
from pypool._spec.operations import Options, Operation, Options
from pypool._spec.windows import sliding

F8 = np.dtype("f8")
FRESH = Result(F8)
PLAN = sliding(2).plan((8,))
CELLS, OUTPUTS, SHORT = np.ones(8), np.ones(4), np.ones(3)
PRODUCT, MAXIMUM = (Options(op, (1.0, 1.0)) for op in (Operation.ELTWISE_PROD, Operation.ELTWISE_MAX))


@pytest.mark.parametrize(
    "call",
    [
        lambda: CPU.pool(PLAN, Options(Operation.EXTREMUM), SHORT, FRESH),
        lambda: CPU.pool(PLAN, Options(Operation.EXTREMUM), CELLS, Result(F8, SHORT)),
        lambda: CPU.pool(PLAN, Options(Operation.EXTREMUM), CELLS, FRESH, Result(F8, SHORT)),
        lambda: CPU.pool(PLAN, Options(Operation.EXTREMUM_BACKWARD), OUTPUTS, FRESH, mask=SHORT),
        lambda: CPU.pool(PLAN, Options(Operation.ALL_TIES_BACKWARD), OUTPUTS, FRESH, x=SHORT, y=OUTPUTS),
        lambda: CPU.pool(PLAN, Options(Operation.ALL_TIES_BACKWARD), OUTPUTS, FRESH, x=CELLS, y=SHORT),
        lambda: CPU.eltwise(PRODUCT, [CELLS, SHORT], FRESH, None),
        lambda: CPU.eltwise(PRODUCT, [CELLS, CELLS], Result(F8, SHORT), None),
        lambda: CPU.eltwise(MAXIMUM, [CELLS, CELLS], FRESH, Result(F8, SHORT)),
        lambda: CPU.eltwise_backward(PRODUCT, CELLS, [CELLS, SHORT], None, [FRESH] * 2),
        lambda: CPU.eltwise_backward(MAXIMUM, CELLS, [], SHORT, [FRESH] * 2),
        lambda: CPU.eltwise_backward(MAXIMUM, CELLS, [], CELLS, [FRESH, Result(F8, SHORT)]),
    ],
)
def test_every_operand_must_have_its_planned_shape(call):
    with pytest.raises(ValueError, match=r"shape \(3,\), but the plan has shape \([48],\)"):
        call()


def test_eltwise_inputs_must_be_as_planned():
    with pytest.raises(ValueError, match=r"float32, but .* float64"):
        CPU.eltwise(PRODUCT, [CELLS, CELLS.astype("f4")], FRESH, None)
    with pytest.raises(ValueError, match="1 arrays, but the plan has 2"):
        CPU.eltwise(PRODUCT, [CELLS], FRESH, None)


ROOMS = {
    "none": lambda n: None,
    "apart": lambda n: [np.empty((2, 2)) for _ in range(n)],
    "rows": lambda n: list(np.empty((n, 2, 2))),
    "columns": lambda n: list(np.empty((2, 2, n)).T[::-1]),
    "column-blocks": lambda n: np.hsplit(np.empty((2, 2 * n)), n),
}


@pytest.mark.parametrize("room", ROOMS.values(), ids=ROOMS)
@pytest.mark.parametrize("op", ["sum", "prod", "max"])
def test_eltwise_does_not_compare_every_pair(op, room, monkeypatch):
    count, comparisons, overlaps = 300, [], CpuBackend.overlaps
    monkeypatch.setattr(CpuBackend, "overlaps", lambda *a: comparisons.append(1) or overlaps(*a))
    layer, dy = pypool.Eltwise(op), np.array([[1.0, 2.0], [3.0, 4.0]])
    layer(list(np.ones((count, 2, 2))), out=np.empty((2, 2)))
    gradients = layer.backward(dy, out=room(count))
    assert len(comparisons) < 4 * count
    assert np.array_equal(gradients, [dy * (op != "max" or n == 0) for n in range(count)])


@given(
    st.lists(
        st.tuples(*[st.integers(0, 30)] * 2, *[st.sampled_from([1, 2, 3, -1])] * 2), min_size=9
    )
)
def test_arrays_in_different_groups_share_no_memory(slicings):
    memory = np.empty((40, 40))
    arrays = [
        memory[::down, ::across][i % 11 :, j % 11 :][:2, :2] for i, j, down, across in slicings
    ]
    groups = overlap_groups(arrays, CPU.address)
    group_of = {n: number for number, group in enumerate(groups) for n in group}
    for first, second in np.ndindex(len(arrays), len(arrays)):
        if np.shares_memory(arrays[first], arrays[second]):
            assert group_of[first] == group_of[second]


def test_overlaps_are_found_among_many():
    layer = pypool.Eltwise("max")
    _, mask = layer(list(np.eye(20)), return_mask=True)
    outs = list(np.empty((20, 20)).T)
    outs[17] = outs[4][::-1]
    with pytest.raises(ValueError, match=r"out\[4\] and out\[17\] overlap"):
        layer.backward(np.ones(20), mask, out=outs)
    memory = np.zeros(21 * 20)
    memory[10:30] = mask
    gradients = layer.backward(np.ones(20), memory[10:30], out=list(memory[:400].reshape(20, 20)))
    assert np.array_equal(gradients, np.eye(20))


def test_long_copies_go_in_pieces(monkeypatch):
    sizes, copyto = [], np.copyto
    x = np.random.default_rng(0).integers(0, 256, (3, 700, 2002), np.uint8)[..., ::2]
    out = np.zeros((3, 1001, 1400), np.uint8).transpose(0, 2, 1)[:, ::2]
    monkeypatch.setattr(np, "copyto", lambda a, b: sizes.append(a.size) or copyto(a, b))
    pypool.max_pool(x, (1, 1), out=out)
    assert sum(sizes) == 2 * x.size
    assert max(sizes) <= PIECE_CELLS < x.size
    assert np.array_equal(out, x)


@pytest.mark.parametrize("step", ["copy", "empty"])
@pytest.mark.parametrize(
    ("layer", "arguments"),
    [
        (pypool.MaxPool(2), lambda x: [x]),
        (pypool.LpPool(2), lambda x: [x]),
        (pypool.AvgPool(2, nan_policy="omit"), lambda x: [x]),
        (pypool.MaxUnpool(2), lambda x: [x, np.arange(x.size), (2 * x.size,)]),
        (pypool.Eltwise("prod"), lambda x: [[x, x[::-1]]]),
        (pypool.Eltwise("max"), lambda x: [[x, x[::-1]]]),
    ],
)
def test_an_interrupted_pass_leaves_the_last_one(layer, arguments, step, monkeypatch):
    dy = layer(*arguments(np.array([1.0, 5.0, 7.0, 2.0])))
    expected, original = layer.backward(dy), getattr(CpuBackend, step)
    other = arguments(np.arange(12.0)[::2])
    for allowed in range(20):  # interrupt each step in turn, until the pass gets through
        budget = iter(range(allowed))

        def interrupting(*given, budget=budget):
            if next(budget, None) is None:
                raise KeyboardInterrupt
            return original(*given)

        with monkeypatch.context() as patch:
            patch.setattr(CpuBackend, step, interrupting)
            try:
                layer(*other)
                break
            except KeyboardInterrupt:
                pass
        assert np.array_equal(layer.backward(dy), expected)
    assert 0 < allowed < 19
