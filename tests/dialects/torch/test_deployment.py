"""A converted model does all that the original did."""

import copy
import io

import onnx
import onnxruntime
import pytest
import torch
from torch import nn
from torch.ao import quantization
from torch.ao.quantization import quantize_fx
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.flop_counter import FlopCounterMode

import pypool.torch

pytestmark = pytest.mark.filterwarnings(
    "ignore::torch.jit.TracerWarning",  # PyTorch's own pooling gives them too
    "ignore::UserWarning:torch",
)


class Pools(nn.Module):
    """All modules but those that unpool."""

    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(2, 4, 1)
        for rank in (1, 2, 3):

            def make(name, *args, rank=rank, **options):
                return getattr(nn, f"{name}{rank}d")(*args, **options)

            chain = [make("MaxPool", 3, 1, 1), make("AvgPool", 3, 1, 1), make("LPPool", 2, 1)]
            chain += [make("AdaptiveMaxPool", 2), make("AdaptiveAvgPool", 1)]
            self.add_module(f"chain{rank}", nn.Sequential(*chain))
            self.add_module(f"pool{rank}", make("MaxPool", 2, return_indices=True))

    def forward(self, x):
        x = self.convolution(x)
        pairs = self.pool1(x[0]), self.pool2(x), self.pool3(x)
        return self.chain1(x[0]), self.chain2(x), self.chain3(x), pairs


class Everything(Pools):
    def __init__(self):
        super().__init__()
        self.unpools = nn.ModuleList([nn.MaxUnpool1d(2), nn.MaxUnpool2d(2), nn.MaxUnpool3d(2)])

    def forward(self, x):
        *chains, pairs = super().forward(x)
        return *chains, [self.unpools[n](pair[0], pair[1]) for n, pair in enumerate(pairs)]


def classifier():
    return nn.Sequential(
        *(nn.Conv2d(2, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2, 1), nn.Conv2d(4, 4, 1)),
        *(nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Conv2d(4, 3, 1)),
    )


def pair(build):
    torch.manual_seed(0)
    theirs = build().eval()
    return theirs, pypool.torch.convert(copy.deepcopy(theirs))


def images(length=8, seed=0):
    return torch.randn(2, 2, length, length, generator=torch.Generator().manual_seed(seed))


def through_torchscript(name, *arguments):
    """The result of torch.jit.script or torch.jit.trace, saved and loaded again."""
    if not hasattr(torch.jit, name):
        pytest.skip(f"this release of PyTorch has no torch.jit.{name}")
    file = io.BytesIO()
    torch.jit.save(getattr(torch.jit, name)(*arguments), file)
    file.seek(0)
    return torch.jit.load(file)


TRACERS = {
    "script": lambda model, x: through_torchscript("script", model),
    "trace": lambda model, x: through_torchscript("trace", model, x),
    "fx": lambda model, x: torch.fx.symbolic_trace(model),
    "make_fx": lambda model, x: make_fx(model)(x),
    "export": lambda model, x: torch.export.export(model, (x,), strict=False).module(),
    "strict export": lambda model, x: torch.export.export(model, (x,), strict=True).module(),
}


@pytest.mark.parametrize("name", TRACERS)
def test_tracers_record_pytorchs_operators(name):
    # The TorchScript of recent releases fails on PyTorch's own unpooling.
    theirs, ours = pair(Pools if name in ("script", "trace") else Everything)
    traced = TRACERS[name](ours, images())
    torch.testing.assert_close(traced(images(seed=1)), theirs(images(seed=1)), rtol=0, atol=0)
    text = str(getattr(traced, "inlined_graph", traced.code))
    assert "pool" in text
    assert "pypool::" not in text and "ops.pypool" not in text
    assert type(ours.pool2) is pypool.torch.MaxPool2d


def test_a_scripted_model_is_frozen_and_optimised():
    theirs, ours = pair(classifier)
    scripted = through_torchscript("script", ours)
    optimised = torch.jit.optimize_for_inference(scripted)
    torch.testing.assert_close(optimised(images()), theirs(images()))


def through_onnx(model, x, dynamo, path, **options):
    torch.onnx.export(model, (x,), path, input_names=["x"], dynamo=dynamo, **options)
    assert {node.domain for node in onnx.load(path).graph.node} == {""}
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda x: [torch.from_numpy(y) for y in session.run(None, {"x": x.numpy()})]


@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx_runtime_runs_the_export(dynamo, tmp_path):
    theirs, ours = pair(classifier)
    run = through_onnx(ours, images(), dynamo, str(tmp_path / "model.onnx"))
    torch.testing.assert_close(run(images(seed=1)), [theirs(images(seed=1))])


class Beyond(nn.Module):
    def __init__(self):
        super().__init__()
        self.same = pypool.torch.MaxPool2d(3, 2, "same")
        self.gem = pypool.torch.LPPool2d(nn.Parameter(torch.tensor(3.0)), 2)

    def forward(self, x):
        where = x[:, :1] > 0
        return [
            pypool.torch.max_pool2d(x, 2),
            self.same(x),
            self.same(x, where=where),
            self.gem(x.abs()),
            pypool.torch.avg_pool2d(x, 2, 3, "same", where=where),
            pypool.torch.avg_pool2d(x, 3, 2, [(0, 1), (2, 0)], True, False),
            pypool.torch.adaptive_avg_pool2d(x, 1, where=where),
        ]


@pytest.mark.parametrize("name", ["trace", "fx"])
def test_a_trace_of_the_other_keywords_serves_other_sizes(name):
    traced = TRACERS[name](Beyond(), images())
    torch.testing.assert_close(traced(images(13)), Beyond()(images(13)))


@pytest.mark.parametrize("dynamo", [False, True])
def test_the_other_keywords_reach_onnx(dynamo, tmp_path):
    if dynamo and torch.__version__ < "2.9":
        pytest.skip("older releases of this exporter may not say that it is running")
    run = through_onnx(Beyond().eval(), images(), dynamo, str(tmp_path / "model.onnx"))
    torch.testing.assert_close(run(images(seed=1)), Beyond()(images(seed=1)))


def quantised_eagerly(model):
    model = quantization.QuantWrapper(model)
    model.qconfig = quantization.get_default_qconfig(torch.backends.quantized.engine)
    prepared = quantization.prepare(model)
    prepared(images())
    return quantization.convert(prepared)


def quantised_by_fx(model):
    mapping = quantization.get_default_qconfig_mapping(torch.backends.quantized.engine)
    prepared = quantize_fx.prepare_fx(model, mapping, (images(),))
    prepared(images())
    return quantize_fx.convert_fx(prepared)


@pytest.mark.parametrize("quantised", [quantised_eagerly, quantised_by_fx])
def test_quantisation(quantised):
    expected, actual = (quantised(model)(images(seed=1)) for model in pair(classifier))
    assert torch.equal(actual, expected)


def test_mkldnn_tensors():
    from torch.utils import mkldnn  # here, where its warnings are filtered

    theirs, ours = pair(classifier)
    with torch.no_grad():
        y = mkldnn.to_mkldnn(ours)(images().to_mkldnn())
    torch.testing.assert_close(y.to_dense(), theirs(images()))
    y = pypool.torch.max_pool2d(images().to_mkldnn(), 2)
    assert torch.equal(y.to_dense(), functional.max_pool2d(images(), 2))


def counted(model, x):
    with FlopCounterMode(display=False) as counter:
        return model(x), counter.get_total_flops()


def autocast(model, x):
    with torch.autocast("cpu", torch.bfloat16):
        *chains, unpooled = model(x)
    return [y.element_size() for y in (*chains, *unpooled)]


def on_default_device(model, x):
    with torch.device("cpu"):
        return model(x)


USES = {
    "functionalize": lambda model, x: torch.func.functionalize(model)(x),
    "vmap": lambda model, x: torch.func.vmap(model)(torch.stack([x, -x])),
    "jacrev": lambda model, x: torch.func.jacrev(lambda x: model(x)[1])(x),
    "batched gradients": lambda model, x: torch.autograd.functional.jacobian(
        lambda x: model(x)[1], x, vectorize=True
    ),
    "subclass": lambda model, x: model(TwoTensor(x, -x))[1].b,
    "meta": lambda model, x: model.to("meta")(x.to("meta"))[1].shape,
    "flop counter": counted,
    "autocast": autocast,
    "default device": on_default_device,
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_other_uses(use):
    theirs, ours = pair(Everything)
    torch.testing.assert_close(use(ours, images()), use(theirs, images()))


def test_functions_leave_a_subclass_with_its_own_dispatch_to_pytorch():
    def pool(x):
        return pypool.torch.max_pool2d(x, 2)

    both = TwoTensor(images(), -images())
    assert torch.equal(pool(both).b, functional.max_pool2d(-images(), 2))
    assert "pypool" not in make_fx(lambda a, b: pool(TwoTensor(a, b)).b)(both.a, both.b).code
    assert "pypool" in make_fx(pool, tracing_mode="fake")(images()).code
