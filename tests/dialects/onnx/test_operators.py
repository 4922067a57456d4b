"""pypool.onnx against ONNX's own node tests, onnxruntime and the oracle."""

import importlib
import math

import boxes
import documents
import numpy as np
import onnxruntime
import oracle
import pytest
import strategies
from checks import assert_close, assert_same
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper
from onnx.backend.test.case import node as node_tests
from onnx.reference import ReferenceEvaluator

import pypool.onnx
from pypool.onnx import OPS

COUNTS_THE_OVERHANG = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
AUTO_PADS = {"same": "SAME_UPPER", "same_lower": "SAME_LOWER", "valid": "VALID"}
WITH_NODE_TESTS = {operator.__name__ for operator in OPS} - {"MaxRoiPool"}  # ONNX has none


def pooling_node_tests():
    # Importing a module registers its cases. collect_testcases() would make every operator's.
    for name in sorted(WITH_NODE_TESTS):
        importlib.import_module(f"{node_tests.__name__}.{name.lower()}")
    return {case.name: case for case in node_tests._NodeTestCases}


NODE_TESTS = pooling_node_tests()


def evaluate(model, names, inputs):
    evaluator = ReferenceEvaluator(model, new_ops=OPS)
    assert all(type(node) in OPS for node in evaluator.rt_nodes_)
    return evaluator.run(None, dict(zip(names, inputs, strict=True)))


def run(op_type, *inputs, outputs=("y",), **attributes):
    names = [f"input{number}" for number in range(len(inputs))]
    return evaluate(helper.make_node(op_type, names, outputs, **attributes), names, inputs)


def run_onnxruntime(model, feeds):
    model.ir_version = min(model.ir_version, 10)  # onnx may be newer than onnxruntime
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return session.run(None, feeds)


def attributes_of(window):
    attributes = {
        "kernel_shape": window["kernel"],
        "strides": window["stride"],
        "dilations": window["dilation"],
        "ceil_mode": int(window["ceil_mode"]),
    }
    if isinstance(window["padding"], str):
        return {**attributes, "auto_pad": AUTO_PADS[window["padding"]]}
    before, after = zip(*window["padding"], strict=True)
    return {**attributes, "pads": before + after}


@st.composite
def tensors_and_windows(draw):
    case = draw(strategies.cases(widest=12, fills=("ties", "spread")))
    spatial = [case.shape[axis] for axis in case.window["axes"]]
    dtype = draw(st.sampled_from(strategies.FLOATS))
    x = strategies.data((2, 3, *spatial), dtype, case.fill, case.seed)
    return x, {**case.window, "axes": range(2, x.ndim)}


def tensor_indices(x, mask, storage_order):
    """The oracle's indices within a plane, as indices within the whole tensor."""
    cells = math.prod(x.shape[2:])
    numbers = np.arange(cells).reshape(x.shape[2:], order="CF"[storage_order]).ravel()
    planes = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * (x.ndim - 2))
    return planes * cells + numbers[mask]


def test_every_operator_has_node_tests():
    tested = {case.model.graph.node[0].op_type for case in NODE_TESTS.values()}
    assert tested == WITH_NODE_TESTS
    assert len(NODE_TESTS) >= 60


@pytest.mark.parametrize("name", NODE_TESTS)
def test_node_test(name):
    case = NODE_TESTS[name]
    [(inputs, expected)] = case.data_sets
    names = [value.name for value in case.model.graph.input]
    if name == "test_roialign_mode_max":
        with pytest.raises(NotImplementedError, match="but not 'max'"):
            evaluate(case.model, names, inputs)
        return
    if name == COUNTS_THE_OVERHANG:
        expected = run_onnxruntime(case.model, dict(zip(names, inputs, strict=True)))
    for ours, theirs in zip(evaluate(case.model, names, inputs), expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, rtol=case.rtol, atol=case.atol)


@given(tensors_and_windows(), st.sampled_from([0, 1]))
def test_max_pool_indexes_the_whole_tensor(tensor_and_window, storage_order):
    x, window = tensor_and_window
    attributes = {**attributes_of(window), "storage_order": storage_order}
    y, indices = run("MaxPool", x, outputs=("y", "indices"), **attributes)
    expected, mask = oracle.max_pool(x, window)
    assert_same(y, expected)
    assert_same(indices, tensor_indices(x, mask, storage_order), np.int64)


@pytest.mark.parametrize("storage_order", [0, 1])
@pytest.mark.parametrize("spatial", [(7,), (5, 7), (4, 5, 7)])
def test_indices_are_those_of_onnxruntime(spatial, storage_order):
    x = strategies.data((2, 3, *spatial), np.float32, "spread")
    attributes = {"kernel_shape": [2] * len(spatial), "storage_order": storage_order}
    graph = helper.make_graph(
        [helper.make_node("MaxPool", ["x"], ["y", "indices"], **attributes)],
        "pool",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info(name) for name in ("y", "indices")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 12)])
    assert_same(evaluate(model, ["x"], [x])[1], run_onnxruntime(model, {"x": x})[1])


@given(tensors_and_windows(), st.booleans())
def test_average_pool(tensor_and_window, count_include_pad):
    x, window = tensor_and_window
    [y] = run("AveragePool", x, **attributes_of(window), count_include_pad=int(count_include_pad))
    assert_close(y, oracle.avg_pool(x, window, count_include_pad), x.dtype, size=100)


@given(tensors_and_windows(), st.integers(1, 3))
def test_lp_pool(tensor_and_window, p):
    x, window = tensor_and_window
    [y] = run("LpPool", x, **attributes_of(window), p=p)
    assert_close(y, oracle.lp_pool(x, window, p), x.dtype, slack=10)


@pytest.mark.parametrize("storage_order", [0, 1])
@pytest.mark.parametrize("spatial", [(4, 3, 5, 4), (3, 4, 3, 2, 3)])
def test_windows_take_four_and_more_spatial_axes(spatial, storage_order):
    rank = len(spatial)
    x = strategies.data((2, 2, *spatial), np.float32, "ties")
    window = {
        "kernel": (2,) * rank,
        "stride": (2, 1, 2, 1, 2)[:rank],
        "dilation": (1, 2, 1, 1, 1)[:rank],
        "padding": ((1, 0), (0, 1), (0, 0), (1, 1), (0, 0))[:rank],
        "ceil_mode": True,
        "axes": range(2, x.ndim),
    }
    attributes = attributes_of(window)
    y, indices = run("MaxPool", x, outputs=("y", "i"), **attributes, storage_order=storage_order)
    expected, mask = oracle.max_pool(x, window)
    assert_same(y, expected)
    assert_same(indices, tensor_indices(x, mask, storage_order), np.int64)
    for counted in (False, True):
        [means] = run("AveragePool", x, **attributes, count_include_pad=int(counted))
        assert_close(means, oracle.avg_pool(x, window, counted), x.dtype, size=100)
    [norms] = run("LpPool", x, **attributes, p=3)
    assert_close(norms, oracle.lp_pool(x, window, 3), x.dtype, slack=10)


def test_a_last_axis_of_three_is_not_taken_for_colours():
    x = strategies.data((2, 16, 16, 3), np.float32, "spread")
    blocks = x.reshape(2, 16, 8, 2, 1, 3)
    window = {"kernel_shape": [2, 3], "strides": [2, 3]}
    assert_same(run("MaxPool", x, **window)[0], blocks.max((3, 5)))
    assert_close(run("AveragePool", x, **window)[0], blocks.mean((3, 5)), x.dtype, size=100)
    norms = np.sqrt(np.square(blocks).sum((3, 5)))
    assert_close(run("LpPool", x, **window)[0], norms, x.dtype, slack=10)


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 5), (2, 3, 2, 3, 4, 2), (0, 3, 4, 4)])
def test_global_operators_take_any_rank(shape):
    x = strategies.data(shape, np.float64, "spread")
    over = {"axis": tuple(range(2, x.ndim)), "keepdims": True}
    assert_same(run("GlobalMaxPool", x)[0], x.max(**over))
    assert_close(run("GlobalAveragePool", x)[0], x.mean(**over), x.dtype, size=100)
    assert_close(run("GlobalLpPool", x, p=3)[0], np.cbrt((abs(x) ** 3).sum(**over)), x.dtype)


@pytest.mark.parametrize("spatial", [(4, 5), (2, 4, 3, 5)])
def test_unpool_inverts_pool_across_batch_and_channels(spatial):
    cells = np.random.default_rng(0).permutation(6 * math.prod(spatial))
    x = cells.reshape(2, 3, *spatial).astype(np.float32) + 1
    window = {"kernel_shape": [2] * len(spatial), "strides": [2] * len(spatial)}
    y, indices = run("MaxPool", x, outputs=("y", "indices"), **window)
    [unpooled] = run("MaxUnpool", y, indices, np.array(x.shape), **window)
    assert_same(unpooled, np.where(np.isin(x, y), x, 0))


def test_unpool_takes_more_values_than_cells_and_the_last_wins():
    y, indices = np.array([[[1, 2, 3, 4]]], np.float32), np.array([[[1, 0, 1, 1]]])
    [unpooled] = run("MaxUnpool", y, indices, np.array([1, 1, 3]), kernel_shape=[1])
    assert unpooled.tolist() == [[[2, 4, 0]]]


def test_an_empty_batch_goes_through_pool_and_unpool():
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    x = np.empty((0, 3, 4, 4), np.float32)
    y, indices = run("MaxPool", x, outputs=("y", "indices"), storage_order=1, **window)
    assert_same(run("MaxUnpool", y, indices, **window)[0], x)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([[[[0, 4]]]], r"I holds 4, but the output \(1, 1, 4\) has 4 elements"),
        ([[[[-1, 3]]]], "I holds -1"),
        ([[[[0, 2**32 + 1]]]], "I holds 4294967297"),
        ([[[[0]]]], r"I has shape \(1, 1, 1\), but X has shape \(1, 1, 2\)"),
        ([[[[0, 1]]], [4]], "output_shape .* must have the rank of X"),
        ([[[[0, 1]]], [1, 1, -4]], "output_shape .* not -4"),
        ([[[[0, 1]]], [1, 1, 0]], "has 0 elements"),
        ([[[[0, 1]]], [2**40] * 3], "output_shape .* has more than"),
    ],
)
def test_unpool_refuses_bad_inputs(inputs, message):
    y = np.ones((1, 1, 2), np.float32)
    with pytest.raises(ValueError, match=message):
        run("MaxUnpool", y, *map(np.array, inputs), kernel_shape=[2], strides=[2])


@pytest.mark.parametrize(
    ("shape", "attributes", "message"),
    [
        ((4,), {}, r"X has shape \(4,\)"),
        ((1, 1, 4), {}, r"kernel_shape \[2, 2\] must have 1 entries"),
        ((4, 4), {}, r"X has shape \(4, 4\), but a window needs at least one spatial axis"),
        ((1, 1, 4, 4), {"pads": [1, 1]}, r"pads \[1, 1\] must have 4 entries"),
        ((1, 1, 4, 4), {"strides": [0, 1]}, "strides .* not 0"),
        ((1, 1, 4, 4), {"auto_pad": "SAME"}, "auto_pad .* not 'SAME'"),
        ((1, 1, 4, 4), {"auto_pad": "VALID", "pads": [1] * 4}, "together with auto_pad"),
        ((1, 1, 4, 4), {"storage_order": 2}, "storage_order .* not 2"),
    ],
)
def test_bad_attributes_are_named(shape, attributes, message):
    with pytest.raises(ValueError, match=message):
        run("MaxPool", np.ones(shape, np.float32), **{"kernel_shape": [2, 2], **attributes})


def test_the_docstring_example():
    documents.run_docstring(pypool.onnx)


@pytest.mark.parametrize("example", documents.examples("onnx"), ids=str)
def test_an_example_of_the_manual(example):
    example.run()


@pytest.mark.parametrize(
    ("op_type", "opset"), [("MaxRoiPool", 16), *(("RoiAlign", n) for n in (10, 16))]
)
@pytest.mark.parametrize("seed", range(12))
def test_boxes_give_onnxruntimes_results(op_type, opset, seed):
    head = boxes.head_of(seed, np.float32, 3, 20)
    feeds, attributes = {"x": head.x, "rois": head.boxes}, {"pooled_shape": head.size}
    if op_type == "RoiAlign":
        feeds |= {"rois": head.boxes[:, 1:].copy(), "images": head.boxes[:, 0].astype(np.int64)}
        attributes = dict(zip(("output_height", "output_width"), head.size, strict=True))
        attributes["sampling_ratio"] = max(head.samples, 0)
        if opset == 16 and not head.aligned:
            attributes["coordinate_transformation_mode"] = "output_half_pixel"
        else:  # onnxruntime cannot size the samples of a reversed box
            feeds["rois"][:, 2:] = np.maximum(feeds["rois"][:, 2:], feeds["rois"][:, :2])
    node = helper.make_node(op_type, [*feeds], ["y"], spatial_scale=head.scale, **attributes)
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in feeds.items()
    ]
    graph = helper.make_graph([node], "head", inputs, [helper.make_empty_tensor_value_info("y")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    (ours,), (theirs,) = evaluate(model, feeds, feeds.values()), run_onnxruntime(model, feeds)
    np.testing.assert_allclose(ours, theirs, atol=1e-5 * abs(head.x).max())
