"""What the CPU and CUDA back ends share: checks against the plan, overlaps, and long copies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pypool
from pypool._backends.cpu.backend import CPU, CpuBackend
from pypool._backends.layout import PIECE_CELLS
from pypool._backends.overlap import overlap_groups
from pypool._core import ByRole
from pypool._spec.operations import Operation, Options
from pypool._spec.planning import Job
from pypool._spec.windows import sliding

F8 = np.dtype("f8")
PLAN = sliding(2).plan((8,))
CELLS, OUTPUTS, SHORT = np.ones(8), np.ones(4), np.ones(3)


def compute(name, arrays):
    operation = Operation.named(name)
    results = ByRole(target=F8, mask=F8 if operation.writes_mask else None)
    if not operation.elementwise:
        return CPU.compute(Job(PLAN, Options(operation), results), arrays)
    if operation.gradient is None:
        results = ByRole(gradients=(F8, F8))
        arrays = ByRole(
            arrays.source,
            mask=arrays.mask,
            terms=arrays.terms,
            gradients=arrays.gradients or (None, None),
        )
    return CPU.compute(Job(None, Options(operation, coeffs=(1.0, 1.0)), results), arrays)


@pytest.mark.parametrize(
    ("name", "arrays"),
    [
        ("EXTREMUM", ByRole(SHORT)),
        ("EXTREMUM", ByRole(CELLS, target=SHORT)),
        ("EXTREMUM", ByRole(CELLS, mask=SHORT)),
        ("EXTREMUM", ByRole(CELLS, where=SHORT)),
        ("EXTREMUM_BACKWARD", ByRole(OUTPUTS, mask=SHORT)),
        ("ALL_TIES_BACKWARD", ByRole(OUTPUTS, x=SHORT, y=OUTPUTS)),
        ("ALL_TIES_BACKWARD", ByRole(OUTPUTS, x=CELLS, y=SHORT)),
        ("ELTWISE_PROD", ByRole(terms=(CELLS, SHORT))),
        ("ELTWISE_PROD", ByRole(terms=(CELLS, CELLS), target=SHORT)),
        ("ELTWISE_MAX", ByRole(terms=(CELLS, CELLS), mask=SHORT)),
        ("ELTWISE_PROD_BACKWARD", ByRole(CELLS, terms=(CELLS, SHORT))),
        ("ELTWISE_MAX_BACKWARD", ByRole(CELLS, mask=SHORT)),
        ("ELTWISE_MAX_BACKWARD", ByRole(CELLS, mask=CELLS, gradients=(None, SHORT))),
    ],
)
def test_every_operand_must_have_its_planned_shape(name, arrays):
    with pytest.raises(ValueError, match=r"shape \(3,\), but the plan has shape \([48],\)"):
        compute(name, arrays)


def test_eltwise_inputs_must_be_as_planned():
    with pytest.raises(ValueError, match=r"float32, but .* float64"):
        compute("ELTWISE_PROD", ByRole(terms=(CELLS, CELLS.astype("f4"))))
    with pytest.raises(ValueError, match="1 arrays, but the plan has 2"):
        compute("ELTWISE_PROD", ByRole(terms=(CELLS,)))


OUTS = {
    "none": lambda n: None,
    "apart": lambda n: [np.empty((2, 2)) for _ in range(n)],
    "rows": lambda n: list(np.empty((n, 2, 2))),
    "columns": lambda n: list(np.empty((2, 2, n)).T[::-1]),
    "column-blocks": lambda n: np.hsplit(np.empty((2, 2 * n)), n),
}


@pytest.mark.parametrize("new_outs", OUTS.values(), ids=OUTS)
@pytest.mark.parametrize("op", ["sum", "prod", "max"])
def test_eltwise_does_not_compare_every_pair(op, new_outs, monkeypatch):
    count, comparisons, overlaps = 300, [], CpuBackend.overlaps
    monkeypatch.setattr(CpuBackend, "overlaps", lambda *a: comparisons.append(1) or overlaps(*a))
    layer, dy = pypool.Eltwise(op), np.array([[1.0, 2.0], [3.0, 4.0]])
    layer(list(np.ones((count, 2, 2))), out=np.empty((2, 2)))
    gradients = layer.backward(dy, out=new_outs(count))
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
    out, wanted = x[::-1], x.copy()  # so the result is made elsewhere, and then copied
    monkeypatch.setattr(np, "copyto", lambda a, b: sizes.append(a.size) or copyto(a, b))
    pypool.max_pool(x, (1, 1), out=out)
    assert sum(sizes) == x.size
    assert max(sizes) <= PIECE_CELLS < x.size
    assert np.array_equal(out, wanted)


@pytest.mark.parametrize("step", ["copy", "allocate"])
@pytest.mark.parametrize(
    ("layer", "arguments"),
    [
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
