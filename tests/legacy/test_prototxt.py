import subprocess
import sys
from pathlib import Path

import pytest
from legacy.running import forward

from pypool import caffe
from pypool.caffe import EltwiseLayer, PoolingLayer

SAMPLES = Path(__file__).with_name("prototxt")
TEXT = (SAMPLES / "current.prototxt").read_text()
LAYERS = {
    "branch/max": PoolingLayer(pool="MAX", kernel_size=3, stride=2),
    "branch/ave": PoolingLayer(
        pool="AVE", kernel_h=4, kernel_w=5, stride=2, pad_h=1, pad_w=1, round_mode="FLOOR"
    ),
    "join": EltwiseLayer(operation="SUM", coeff=[0.5, -1.25]),
    "global": PoolingLayer(pool="AVE", global_pooling=True),
}


def described(layers):
    return [(name, type(layer), layer.__getstate__()) for name, layer in layers.items()]


def pooling(inside, outside='name: "p"'):
    return f'layer {{\n type: "Pooling"\n {outside}\n pooling_param {{\n {inside}\n }}\n}}\n'


def eltwise(inside):
    return f'layer {{\n type: "Eltwise"\n name: "e"\n eltwise_param {{\n {inside}\n }}\n}}\n'


@pytest.fixture
def read(tmp_path):
    def read(content, phase=None):
        path = tmp_path / "net.prototxt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return caffe.read_layers(path, phase)

    return read


def test_the_layers_come_in_file_order_and_run():
    layers = caffe.read_layers(str(SAMPLES / "current.prototxt"))
    assert described(layers) == described(LAYERS)
    data = caffe.Blob(1, 3, 9, 9)
    data.data = 4
    branches = [forward(layers[name], [data])[0] for name in ("branch/max", "branch/ave")]
    assert forward(layers["global"], forward(layers["join"], branches))[0].shape == (1, 3, 1, 1)


def test_the_v1_form():
    expected = {
        "pool": PoolingLayer(pool="AVE", kernel_size=2, engine="CAFFE"),
        "gate": EltwiseLayer(operation="PROD", stable_prod_grad=False),
    }
    assert described(caffe.read_layers(SAMPLES / "v1.prototxt")) == described(expected)


FORK_LAYER = r"""
layer {
  name: "C:\data\q" type: "MyFork" type: 3 include: 1
  [fork.extension] { [type.example/a.B] < x: - 1.5e-3f y: -inf > }
  pooling_param { ceil_mode: false kernel_size: [1, 2] }
  python_param { param_str: '{"layer": "}"} # no comment' "\"" steps: [{a: 1}, {}] none: [] }
}
"""
SAVED_FORMS = {
    "byte-order mark": "\ufeff" + TEXT,
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "tabs": TEXT.replace("  ", "\t"),
    "no-break spaces": TEXT.replace("  ", "\xa0"),
    "one line": " ".join(line.split("#")[0] for line in TEXT.splitlines()),
    "last line a comment": TEXT + "# end",
    "single quotes": TEXT.replace('"', "'"),
    "colons before blocks": TEXT.replace("_param {", "_param: {").replace("layer {", "layer:{"),
    "angle brackets": TEXT.replace("{", "<").replace("}", ">"),
    "separators": TEXT.replace("stride: 2", "stride: 2,").replace("}\n", "};\n"),
    "repeated coeff": TEXT.replace("[0.5, -1.25]", ".5f coeff: - 125e-2"),
    "other numerals": TEXT.replace("stride: 2", "stride: 0x2").replace("true", "True"),
    "enum numbers": TEXT.replace("AVE", "1").replace("FLOOR", "1").replace("SUM", "1"),
    "Dragon": TEXT.replace("pool:", "method:").replace("AVE", "AVG"),
    "split and escaped strings": TEXT.replace('"Pooling"', "\"Poo\" 'l\\x69ng'"),
    "a comment in GBK": "# \u6c60\u5316\u5c42\n".encode("gbk") + TEXT.encode(),
    "a string in Latin-1": TEXT.replace("two branches", "r\xe9seau").encode("latin-1"),
    "a fork's layer": FORK_LAYER + TEXT,
    "a fork's fields": TEXT.replace('top: "max"', "quantization_param { bits: 8 } math: FLOAT16"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_files_as_people_save_them(read, form):
    assert SAVED_FORMS[form] != TEXT
    assert described(read(SAVED_FORMS[form])) == described(LAYERS)


def test_names(read):
    for spelled, name in [
        ('name: "\u6c60 #1"', "\u6c60 #1"),
        (r'name: "caf\303\251\\"', "caf\xe9\\"),
        ('top: "first" top: "second"', "first"),
    ]:
        assert list(read(pooling("kernel_size: 2", spelled))) == [name]


def test_a_network_without_such_layers(read):
    assert read('layer { name: "relu" type: "ReLU" }') == {}


def test_a_phase_chooses_among_namesakes(read):
    text = (SAMPLES / "phases.prototxt").read_text()
    for layers, expected in [
        (read(text, "TRAIN"), [("STOCHASTIC", "TRAIN"), ("STOCHASTIC", "TRAIN")]),
        (read(text, 1), [("AVE", "TEST"), ("STOCHASTIC", "TEST")]),
        (read(text + "state { phase: TEST }"), [("AVE", "TEST"), ("STOCHASTIC", "TEST")]),
    ]:
        assert [(layer.pool, layer.phase) for layer in layers.values()] == expected
    with pytest.raises(ValueError, match=r"line 7: .*'pool' is also on line 1: choose with phase"):
        read(text)
    with pytest.raises(ValueError, match="phase must be one of"):
        read(text, "DEPLOY")


@pytest.mark.parametrize(
    ("rules", "phases"),  # of the layer when read with no phase, with TRAIN and with TEST
    [
        ("", ["TRAIN", "TRAIN", "TEST"]),
        ("phase: TEST", ["TEST", "TEST", "TEST"]),
        ("include { phase: TEST }", ["TEST", None, "TEST"]),
        ("include { phase: TEST } include { phase: 0 }", ["TRAIN", "TRAIN", "TEST"]),
        ('include { stage: "val" }', ["TRAIN", "TRAIN", "TEST"]),
        ("exclude { phase: TEST }", ["TRAIN", "TRAIN", None]),
        ('exclude { phase: TEST stage: "val" }', ["TRAIN", "TRAIN", "TEST"]),
    ],
)
def test_phase_rules(read, rules, phases):
    text = pooling("kernel_size: 2", f'name: "p" {rules}')
    layers = [read(text, phase).get("p") for phase in (None, "TRAIN", "TEST")]
    assert [layer and layer.phase for layer in layers] == phases


REFUSED = [
    (pooling("kernel_size: 2\n ceil_mode: false"), "6: pooling_param has no field 'ceil_mode'"),
    (eltwise("axis: 1"), "5: eltwise_param has no field 'axis'"),
    (pooling("kernel_size: 2\n kernel_size: 3"), "6: kernel_size takes one value"),
    (pooling("kernel_size: [2, 3]"), "5: kernel_size takes one value"),
    (pooling("kernel_size: 2.5"), "5: kernel_size must be a whole number, not '2.5'"),
    (pooling("kernel_size { }"), "5: kernel_size must be a whole number, not a block"),
    (pooling("kernel_size: 2 pool: MIN"), "5: pool must be one of"),
    (pooling("kernel_size: 2 pool: 7"), "5: pool, .* between 0 and 2, not 7"),
    (pooling('kernel_size: 2 pool: "MAX"'), "5: pool must be a name without quotes"),
    (pooling("global_pooling: yes"), "5: global_pooling must be a flag"),
    (pooling("kernel_size: -2"), "1: in layer 'p', kernel_size must be between 1"),
    (pooling("kernel_size: 2 pad: 2"), "1: in layer 'p', pad .* less than the kernel"),
    (pooling(""), "1: in layer 'p', give kernel_size"),
    (eltwise("coeff: one"), "5: coeff must be a number"),
    (eltwise("coeff: [1, nan]"), "1: in layer 'e', .*coeff must be finite"),
    (pooling("kernel_size: 2", ""), "1: this layer has neither a name nor a top"),
    (pooling("kernel_size: 2", "name: p"), "3: name must be a quoted"),
    (pooling("kernel_size: 2", r'name: "\q"'), "3: name must be a quoted .* valid escapes"),
    (pooling("kernel_size: 2", r'name: "\777"'), "3: name must be a quoted .* valid escapes"),
    (pooling("kernel_size: 2", r'name: "\xff"'), "3: name must be a quoted UTF-8"),
    (pooling("kernel_size: 2", 'name: "\xe9"').encode("latin-1"), "3: name must be a quoted UTF-8"),
    (pooling("kernel_size: 2", 'name: "p" type: "ReLU"'), "3: type takes one value"),
    (pooling("kernel_size: 2", "include {} exclude {}"), "1: .* or exclude rules, not both"),
    (pooling("kernel_size: 2") * 2, "8: layer 'p' is also on line 1: rename one"),
    ('layers {\n layer { name: "p" type: "pool" kernelsize: 2 } }', "2: .* the V0 form"),
    ("layer: 3", "1: layer must be a block"),
    ("", "1: .* defines no network"),
    ('net: "train.prototxt"\nbase_lr: 0.01', "1: .* defines no network"),
    (TEXT.removesuffix("}\n"), "42: this block has no closing '}'"),
    (TEXT + "}", "49: expected a field name, but found '}'"),
    ("layer {\n\n# note\n a <\n }", "5: expected a field name, but found '}'"),
    (pooling("kernel_size 2"), "5: expected ':' or '{' after 'kernel_size', but found '2'"),
    (pooling("kernel_size = 2"), "5: expected ':' or '{' after 'kernel_size', but found '='"),
    (pooling("kernel_size:"), "6: expected a value for 'kernel_size', but found '}'"),
    (eltwise("coeff: [1 2]"), "5: expected ',' or ']'"),
    (eltwise("coeff: [1,]"), "5: expected a value"),
    ('layer {\n name: "open\n}', "2: expected a closing quote"),
    ('layer {\n source: "C:\\data\\"\n}', "2: expected a closing quote"),
    ("layer {\n name: \u201cp\u201d }", "2: expected a value for 'name', but found '\u201c'"),
    ("layer {\n name:", "2: .* but found the end of the file"),
    (TEXT.encode("utf-16"), "1: .*saved as UTF-8"),
    (b"\n\x05LeNet\xa2\x06\x50", "2: .*saved as UTF-8"),
    ("a {" * 100_000, "1: blocks are nested more than 100 deep"),
    ("a: [{\n" * 100_000, "101: blocks are nested more than 100 deep"),
    (pooling("kernel_size: " + "9" * 100_000), "5: kernel_size is longer than 1024"),
    (pooling("", 'name: "' + "\\" * 100_000 + '"'), "3: name is longer than 1024"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_refusal_names_the_file_and_the_line(read, content, message):
    with pytest.raises(ValueError, match=rf"net\.prototxt, line {message}") as raised:
        read(content)
    assert len(str(raised.value)) < 500


def test_the_limits_of_size_and_depth(read):
    deepest = TEXT + "a {" * 100 + "}" * 100
    assert described(read(deepest.ljust(2 * 2**20, "#"))) == described(LAYERS)
    with pytest.raises(ValueError, match="more than 2097152 characters"):
        read(deepest.ljust(2 * 2**20 + 1, "#"))


def test_bad_paths(tmp_path):
    with pytest.raises(FileNotFoundError):
        caffe.read_layers(tmp_path / "missing.prototxt")
    with pytest.raises(TypeError, match="PathLike"):
        caffe.read_layers(0)


def test_only_the_reader_needs_protobuf(tmp_path):
    script = (
        "import sys; sys.modules['google.protobuf'] = None\n"
        "from pypool import caffe\n"
        "print(caffe.Blob(2).count)\n"
        "caffe.read_layers('net.prototxt')"
    )
    ran = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert ran.stdout == "2\n"
    assert "pip install protobuf" in ran.stderr
