"""The operators under autograd, function transforms, autocast and the compiler."""

import re
from functools import partial

import pytest
import torch
import torch._inductor.config
from torch import nn
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

import pypool.torch
from pypool.torch import _kernels


def distinct(*shape, dtype=torch.float64):
    """No two cells are close, so finite differences never change a winner."""
    order = torch.randperm(torch.Size(shape).numel(), generator=torch.Generator().manual_seed(0))
    return order.to(dtype).reshape(shape).div(8).requires_grad_()


def unpooled(library, x):
    y, indices = library.max_pool2d(x, 3, 1, 1, return_indices=True)
    return library.max_unpool2d(y, indices, 3, 1, 1)


def unpooled_once(library, x):
    """Finite differences match PyTorch's gradient only where no cell is named twice."""
    y, indices = library.max_pool2d(x, 2, return_indices=True)
    return library.max_unpool2d(y, indices, 2, output_size=x.shape[-2:])


CALLS = {
    "max": lambda library, x: library.max_pool2d(x, 3, 2, 1, ceil_mode=True),
    "max 1d": lambda library, x: library.max_pool1d(x[0], 2, 1, dilation=2),
    "avg": lambda library, x: library.avg_pool2d(x, 3, 2, 1, True, False),
    "avg 3d": lambda library, x: library.avg_pool3d(x, 2, 1),
    "adaptive max": lambda library, x: library.adaptive_max_pool2d(x, (3, 2)),
    "adaptive avg": lambda library, x: library.adaptive_avg_pool2d(x, (2, 3)),
    "lp": lambda library, x: library.lp_pool2d(x + 1, 2.5, 2, 1),
    "unpool": unpooled_once,
}
EACH_CALL = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@EACH_CALL
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_gradcheck_and_gradgradcheck(call, memory_format):
    x = distinct(1, 2, 5, 4).detach().contiguous(memory_format=memory_format).requires_grad_()

    def function(x):
        return call(pypool.torch, x)

    assert torch.autograd.gradcheck(function, x, check_forward_ad=True)
    # The gradient is linear, so one random projection of its Jacobian tells as much as all of it.
    assert torch.autograd.gradgradcheck(function, x, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("call", [*CALLS.values(), unpooled], ids=[*CALLS, "duplicates"])
def test_function_transforms_match_pytorch(call):
    batch = distinct(3, 1, 2, 5, 4).detach()

    def derivatives(library):
        def loss(x):
            return call(library, x).pow(3).sum()

        looped = torch.stack([torch.func.grad(loss)(x) for x in batch])
        ours = library is pypool.torch  # PyTorch cannot batch all of its own pooling
        return (
            torch.func.vmap(torch.func.grad(loss))(batch) if ours else looped,
            torch.func.hessian(loss)(batch[0])
            if ours and call is not unpooled
            else torch.autograd.functional.hessian(loss, batch[0]),
        )

    torch.testing.assert_close(derivatives(pypool.torch), derivatives(functional))


WINDOW = [3, 3, 2, 2, 1, 1, 1, 1, 0]


@pytest.mark.filterwarnings("ignore:The .grad attribute:UserWarning:torch")  # opcheck's own
@pytest.mark.parametrize("channels_last", [False, True])
def test_opcheck(channels_last):
    ops = torch.ops.pypool
    x, y = distinct(2, 3, 6, 5), distinct(2, 3, 3, 3)
    down, up = ([3, 3], WINDOW, channels_last), ([6, 5], WINDOW, channels_last)
    # Tracing is the slow check, and the layout reaches it only through the fake tensors.
    untraced = ("test_schema", "test_autograd_registration", "test_faketensor")
    checks = (*untraced, "test_aot_dispatch_dynamic") if channels_last else untraced
    _, taps = ops.max_pool_with_mask(x, *down, torch.uint8)
    _, indices = ops.max_pool_with_mask(x, *down, torch.int64)
    for operator, arguments in [
        (ops.max_pool, (x, *down)),
        (ops.max_pool_with_mask, (x, *down, torch.uint8)),
        (ops.max_pool_with_mask, (x, [4, 2], [], channels_last, torch.int64)),
        (ops.max_pool_where, (x, x[:1, :1] > 3, *down, torch.uint8)),
        (ops.max_pool_backward, (y, taps, *up, False, None)),
        (ops.max_pool_gather, (x, taps, *down, False, None)),
        (ops.avg_pool, (x, None, *down, True, None)),
        (ops.avg_pool_backward, (y, None, *up, False, 3)),
        (ops.max_unpool, (y, indices, [6, 5], [], channels_last, False, None)),
        (ops.max_unpool_backward, (x, indices, [3, 3], [], channels_last, False, None)),
    ]:
        torch.library.opcheck(operator.default, arguments, test_utils=checks)


def saved_by(function, x):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        function(x)
    return [(tensor.dtype, tuple(tensor.shape)) for tensor in saved]


def test_autograd_saves_only_the_compact_mask():
    x = distinct(2, 3, 20, 20)
    assert saved_by(pypool.torch.MaxPool2d(2), x) == [(torch.uint8, (2, 3, 10, 10))]
    assert saved_by(pypool.torch.AdaptiveMaxPool2d(3), x) == [(torch.uint8, (2, 3, 3, 3))]
    assert saved_by(pypool.torch.MaxPool2d(20), x) == [(torch.int32, (2, 3, 1, 1))]
    assert saved_by(pypool.torch.AvgPool2d(2), x) == []


@pytest.fixture
def launches(monkeypatch):
    """The source, target and mask that each kernel gets."""
    seen, launch = [], _kernels._launch

    def spy(call, tensors):
        operands = tensors.source, tensors.target, tensors.mask
        seen.append([None if tensor is None else tensor.data_ptr() for tensor in operands])
        launch(call, tensors)

    monkeypatch.setattr(_kernels, "_launch", spy)
    return seen


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_no_mask_is_computed_without_gradients(launches, mode):
    x = distinct(2, 3, 4, 4)
    with mode():
        y = pypool.torch.max_pool2d(x, 2)
    assert launches == [[x.data_ptr(), y.data_ptr(), None]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_tensors_pass_without_a_copy(launches, dtype, memory_format):
    x = distinct(2, 3, 4, 4, dtype=dtype).contiguous(memory_format=memory_format)
    y = pypool.torch.max_pool2d(x, 2)
    dy = torch.ones_like(y)
    (dx,) = torch.autograd.grad(y, x, dy)
    mask = launches[0][2]
    assert launches == [[x.data_ptr(), y.data_ptr(), mask], [dy.data_ptr(), dx.data_ptr(), mask]]


def test_inputs_and_results_stay_ordinary_tensors():
    x = torch.rand(1, 4, 1024, 1024, requires_grad=True)  # large enough for huge pages
    y = pypool.torch.max_pool2d(x, 2).relu_()
    y.sum().backward()
    torch.testing.assert_close(y, functional.max_pool2d(x, 2))
    assert all(tensor.untyped_storage().resizable() for tensor in (x, y, x.grad))


def test_a_graph_traced_without_gradients_still_has_them():
    x = distinct(1, 2, 4, 4)
    exported = make_fx(lambda x: pypool.torch.max_pool2d(x, 2))(x.detach())
    assert "pypool.max_pool." in exported.code
    expected = torch.autograd.grad(functional.max_pool2d(x, 2).sum(), x)
    torch.testing.assert_close(torch.autograd.grad(exported(x).sum(), x), expected)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(2, 4, 3, padding=1)
        self.pool, self.unpool = nn.MaxPool2d(2, return_indices=True), nn.MaxUnpool2d(2)
        self.head = nn.Sequential(
            nn.MaxPool2d(3, 1, 1),
            nn.MaxPool2d(3, 2, 1, ceil_mode=True),
            nn.AvgPool2d(2, 1),
            nn.AdaptiveMaxPool2d((3, 4)),
            nn.AdaptiveAvgPool2d(2),
        )

    def forward(self, x):
        x = self.convolution(x)
        return self.head(self.unpool(*self.pool(x), output_size=x.shape))


def _step(model, x):
    y = model(x)
    return y, torch.autograd.grad(y.square().sum(), list(model.parameters()))


def _pair():
    torch.manual_seed(0)
    theirs, ours = Network(), pypool.torch.convert(Network())
    ours.load_state_dict(theirs.state_dict())
    torch.compiler.reset()
    return theirs, ours


@pytest.mark.filterwarnings("ignore:Skipping serialization:UserWarning:torch")  # of 2.6's log
def test_the_default_compiler_takes_the_whole_graph():
    theirs, ours = _pair()
    x = torch.randn(2, 2, 12, 10).contiguous(memory_format=torch.channels_last)
    # Probing for vector instructions and precompiling headers take longer than the compilation.
    options = {"cpp.vec_isa_ok": False, "cpp_cache_precompile_headers": False}
    known = torch._inductor.config.get_config_copy()
    options = {name: value for name, value in options.items() if name in known}
    with torch._inductor.config.patch(options):
        torch.testing.assert_close(_step(torch.compile(ours, fullgraph=True), x), _step(theirs, x))


def test_one_compilation_serves_many_sizes():
    theirs, ours = _pair()
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager")
    for number, shape in enumerate([(3, 2, 20, 24), (5, 2, 28, 16), (4, 2, 32, 36)]):
        x = torch.randn(shape)
        with torch.compiler.set_stance("fail_on_recompile" if number else "default"):
            torch.testing.assert_close(_step(compiled, x), _step(theirs, x))


def test_compiled_inference():
    theirs, ours = _pair()
    x = torch.randn(2, 2, 12, 10)
    with torch.no_grad():
        compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
        torch.testing.assert_close(compiled(x), theirs(x))


def test_autocast():
    theirs, ours = _pair()
    x = torch.randn(2, 2, 12, 10)
    with torch.autocast("cpu", torch.bfloat16):
        (y, gradients), (expected, expected_gradients) = _step(ours, x), _step(theirs, x)
    assert y.dtype == expected.dtype
    torch.testing.assert_close(y, expected, rtol=0.02, atol=0)
    torch.testing.assert_close(gradients, expected_gradients, rtol=0.05, atol=0.05)


def test_the_compiler_keeps_pypool_where_that_is_quicker():
    graphs = []
    _, ours = _pair()
    compiled = torch.compile(ours, fullgraph=True, backend=lambda g, _: graphs.append(g) or g)
    x = torch.randn(2, 2, 12, 10)
    compiled(x)
    with torch.no_grad():
        compiled(x)
    found = [re.findall(r"torch\.ops\.pypool\.(\w+)", graph.code) for graph in graphs]
    expected = [["max_unpool", "max_pool_with_mask"], ["max_unpool"]]
    assert found == (expected if hasattr(torch.compiler, "is_exporting") else [[], []])


def test_compiling_under_patched():
    theirs, ours = _pair()
    x = torch.randn(2, 2, 12, 10)
    with pypool.torch.patched():
        y = torch.compile(theirs, fullgraph=True, backend="aot_eager")(x)
    torch.testing.assert_close(y, ours(x))


def test_unusual_tensors():
    class Tagged(torch.Tensor):
        pass

    x = distinct(1, 2, 4, 4, dtype=torch.float32).detach()
    assert type(pypool.torch.max_pool2d(x.as_subclass(Tagged), 2)) is Tagged
    assert pypool.torch.max_pool2d(x.to("meta"), 2).shape == (1, 2, 2, 2)
    negated = torch.complex(x[..., :1, :1], x[..., :1, :1]).conj().imag[:, 1:]
    assert negated.is_neg() and negated.is_contiguous()
    assert torch.equal(pypool.torch.max_pool2d(negated, 1), -x[:, 1:, :1, :1])
    unaligned = torch.frombuffer(bytearray(b"0" + x.numpy().tobytes()), dtype=x.dtype, offset=1)
    assert torch.equal(pypool.torch.avg_pool2d(unaligned.view(x.shape), 1), x)


@pytest.mark.parametrize(
    ("mask", "size", "error", "message"),
    [
        (torch.zeros(1, 2, 2, dtype=torch.uint8), [9, 9], ValueError, r"gives \(1, 5, 5\)"),
        (torch.zeros(1, 2, 1, dtype=torch.uint8), [4, 4], ValueError, "must have shape"),
        (torch.zeros(1, 2, 2), [4, 4], TypeError, "mask of torch.float32"),
        (None, [4, 4], TypeError, "mask of None"),
        (torch.zeros(1, 2, 2, dtype=torch.int64), [4, 4], ValueError, "that output's window"),
    ],
)
def test_operators_check_what_the_kernels_trust(mask, size, error, message):
    with pytest.raises(error, match=message):
        torch.ops.pypool.max_pool_backward(torch.ones(1, 2, 2), mask, size, WINDOW, 0, 0, None)


def test_a_function_transform_inside_the_compiler_runs_eagerly():
    x = distinct(1, 2, 4, 4).detach()
    gradient = torch.func.grad(lambda x: pypool.torch.max_pool2d(x, 2).square().sum())
    torch.testing.assert_close(torch.compile(gradient, backend="aot_eager")(x), gradient(x))


def _tangent(function, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x.flip(-1)))).tangent


def _tangent_of_gradient(function, x):
    """Only the incoming gradient has a tangent, so the forward pass cannot know of it."""
    x = x.clone().requires_grad_()
    y = function(x)
    return _tangent(lambda dy: torch.autograd.grad(y, x, dy)[0], y.detach())


def _gradient(function):
    return torch.func.grad(lambda x: function(x).square().sum())


def _compiled(function):
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager")


NESTINGS = {
    "tangent of a gradient": _tangent_of_gradient,
    "functionalize of grad": lambda f, x: torch.func.functionalize(_gradient(f))(x),
    "functionalize of vmap": lambda f, x: torch.func.functionalize(torch.func.vmap(f))(x),
    "vmap of functionalize": lambda f, x: torch.func.vmap(torch.func.functionalize(f))(x),
    "grad of vmap": lambda f, x: _gradient(torch.func.vmap(f))(x),
    "grad beside a constant": lambda f, x: _gradient(lambda w: w * f(x))(x.new_ones(())),
    "compiled jvp": lambda f, x: _compiled(lambda x: torch.func.jvp(f, (x,), (x.flip(-1),)))(x),
    "compiled forward mode": lambda f, x: _compiled(lambda x: _tangent(f, x))(x),
}


@pytest.mark.parametrize("nesting", NESTINGS.values(), ids=NESTINGS)
@pytest.mark.parametrize("name", ["max", "avg"])
def test_nested_transforms_match_pytorch(nesting, name):
    x = distinct(2, 2, 4, 4).detach()
    ours, theirs = (partial(CALLS[name], library) for library in (pypool.torch, functional))
    expected = nesting(theirs, x)
    assert expected is not None
    torch.testing.assert_close(nesting(ours, x), expected)
