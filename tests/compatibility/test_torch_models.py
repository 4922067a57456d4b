"""PyTorch models that the releases saved and exported."""

import pickle

import pytest
from compatibility.record import RELEASED, SECOND_RELEASE


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    import pypool.torch  # noqa: F401 (registers the operators)

    return torch


@pytest.fixture
def recorded(torch):
    return torch.load(RELEASED / "results.pt")


def assert_outputs_and_gradient(torch, model, recorded):
    torch.testing.assert_close(list(model(recorded["x"])), recorded["outputs"])
    x = recorded["x"].requires_grad_()
    sum(y.square().sum() for y in model(x)).backward()
    torch.testing.assert_close(x.grad, recorded["gradient"])


def test_saved_modules(torch, recorded):
    from compatibility.torch_models import outputs

    modules = torch.load(RELEASED / "modules.pt", weights_only=False)
    classes = {type(module) for rank in modules for module in rank}
    assert [cls.__module__ for cls in classes] == 15 * ["pypool.torch"]
    assert_outputs_and_gradient(torch, lambda x: outputs(modules, x), recorded)


def load(torch, path):
    """An exported model, and the pypool operators that it calls."""
    if torch.__version__ < "2.13":
        pytest.skip("PyTorch 2.13 exported it, in a format that may be too new")
    program = torch.export.load(path)
    targets = [str(node.target).split(".") for node in program.graph.nodes]
    return program.module(), {target[1] for target in targets if target[0] == "pypool"}


def test_an_exported_model(torch, recorded):
    model, operators = load(torch, RELEASED / "forward.pt2")
    assert operators == {"avg_pool", "max_pool", "max_pool_with_mask", "max_unpool"}
    assert_outputs_and_gradient(torch, model, recorded)


def test_exported_derivatives(torch, recorded):
    model, operators = load(torch, RELEASED / "derivatives.pt2")
    backward = {"avg_pool_backward", "max_pool_backward", "max_pool_gather", "max_unpool_backward"}
    assert operators >= backward
    torch.testing.assert_close(model(recorded["images"]), recorded["derivatives"])


def test_saved_modules_of_the_second_release(torch):
    from compatibility.second_torch_models import outputs

    modules = torch.load(SECOND_RELEASE / "modules.pt", weights_only=False)
    classes = {type(module) for rank in modules for module in rank}
    assert [cls.__module__ for cls in classes] == 18 * ["pypool.torch"]
    recorded = torch.load(SECOND_RELEASE / "results.pt")
    assert_outputs_and_gradient(torch, lambda x: outputs(modules, x), recorded)
    gradients = [exponent.grad for exponent in modules.parameters()]
    torch.testing.assert_close(gradients, recorded["gradients of norm_type"])


def test_an_exported_model_of_the_second_release(torch):
    model, operators = load(torch, SECOND_RELEASE / "forward.pt2")
    forward = {"avg_pool", "max_pool", "max_pool_where", "max_pool_with_mask", "max_unpool"}
    assert operators == forward
    assert_outputs_and_gradient(torch, model, torch.load(SECOND_RELEASE / "results.pt"))


def test_a_pickled_explanation_of_a_model(torch):
    """It names Explanation and Entry in the private module pypool.torch._explanation."""
    entries = pickle.loads((SECOND_RELEASE / "torch_explanation.pickle").read_bytes())
    assert [entry.on_pypool for entry in entries] == [True, False]
    assert repr(entries) == "0  MaxPool2d  pypool\n1  AvgPool2d  PyTorch: not converted"
