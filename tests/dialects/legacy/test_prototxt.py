import pickle
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
from legacy.running import flat, forward, row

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
    return [(key, type(layer), asdict(layer)) for key, layer in layers.items()]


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
    "Dragon's kernel": TEXT.replace("kernel_size:", "kernel:"),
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
    for written, name in [
        ('name: "\u6c60 #1"', "\u6c60 #1"),
        (r'name: "caf\303\251\\"', "caf\xe9\\"),
        (r'name: "a\? \\? \\\?"', "a? \\? \\?"),
        ('top: "first" top: "second"', "first"),
    ]:
        assert list(read(pooling("kernel_size: 2", written))) == [name]


def test_each_layer_carries_its_names():
    layers = pickle.loads(pickle.dumps(caffe.read_layers(SAMPLES / "current.prototxt")))
    assert [(layer.name, layer.bottom, layer.top) for layer in layers.values()] == [
        ("branch/max", ("data",), ("max",)),
        ("branch/ave", ("data",), ("ave",)),
        ("join", ("max", "ave"), ("join",)),
        ("global", ("join",), ("global",)),
    ]


def test_namesakes_all_come_back_under_keys_of_their_own(read):
    names = ["p", "p", "p#2", "p", "p#2"]
    text = "".join(pooling(f"kernel_size: {k}", f'name: "{n}"') for k, n in enumerate(names, 1))
    layers = read(text)
    assert list(layers) == ["p", "p#3", "p#2", "p#4", "p#2#2"]
    assert [(each.kernel_size, each.name) for each in layers.values()] == [*enumerate(names, 1)]


@pytest.mark.parametrize(
    ("fields", "size"),  # of 8 x 8
    [
        ("kernel_size: 3 stride: 2 pad: 1 ceil_mode: false", (4, 4)),
        ("kernel_size: 3 stride: 2 pad: 1 ceil_mode: true", (5, 5)),
        ("kernel_size: 3 stride: 2 torch_pooling: true", (3, 3)),
        ("kernel_size: 3 stride: 2 torch_pooling: false", (4, 4)),
        ("kernel_size: 3 stride: 2 torch_pooling: true ceil_mode: false round_mode: 1", (3, 3)),
        ("kernel_size: 2 kernel_size: 3 stride: [1, 2] pad: 1 pad: 0", (9, 4)),
        ("kernel_size: [3] dilation: 2", (4, 4)),
        ("kernel_size: 3 dilation: [1, 3] axis: 1 engine: LIBDNN", (6, 2)),
        ("kernel_size: 3 kstride: 3", (2, 2)),
        ("kernel_size: 010 engine: MKL2017", (1, 1)),
        ("global_pooling: true dilation: 1 engine: MKLDNN", (1, 1)),
    ],
)
def test_the_forks_fields(read, fields, size):
    assert forward(read(pooling(fields))["p"], [caffe.Blob(1, 1, 8, 8)])[0].shape[2:] == size


def test_intel_caffes_fields(read):
    text = pooling("pool: AVE kernel_size: 3 pad: 1 avg_include_pad: false")
    layers = read(text + eltwise("engine: MKLDNN"))
    assert flat(forward(layers["e"], forward(layers["p"], [row([2, 4])]) * 2)[0].data) == [6, 6]


@pytest.mark.parametrize(
    "kind",
    [
        *('"Pooling3D"', '"Upsample"', '"PSROIPooling"', '"ROIAlign"'),
        *('"Unpooling"', "POOLING3D", "UPSAMPLE", "ROI_POOLING", "ROI_ALIGN", "UNPOOLING"),
    ],
)
def test_one_warning_names_the_layers_that_pool_but_are_not_read(read, kind):
    entry = "layer" if '"' in kind else "layers"
    others = (
        f'{entry} {{ name: "a" type: {kind} }}\n{entry} {{ name: 1 include: 2 type: {kind} }}\n'
    )
    with pytest.warns(UserWarning) as caught:
        assert described(read(others + TEXT)) == described(LAYERS)
    (warning,) = caught
    kind = kind.strip('"')
    assert warning.filename == __file__
    assert str(warning.message).endswith(
        "net.prototxt has layers that pool but are not read: "
        f"'a' of type '{kind}' on line 1, a layer of type '{kind}' on line 2"
    )


def test_a_network_without_such_layers(read):
    assert read('layer { name: "relu" type: "ReLU" }') == {}


def test_the_phase_constants_choose_layers_and_equal_their_phase(read):
    text = (SAMPLES / "phases.prototxt").read_text()
    for phase, pool in [(caffe.TRAIN, "STOCHASTIC"), (caffe.TEST, "AVE")]:
        layer = read(text, phase)["pool"]
        assert (layer.pool, layer.phase) == (pool, phase)


def test_a_phase_chooses_among_namesakes(read):
    text = (SAMPLES / "phases.prototxt").read_text()
    for layers, expected in [
        (read(text, "TRAIN"), [("STOCHASTIC", "TRAIN"), ("STOCHASTIC", "TRAIN")]),
        (read(text, 1), [("AVE", "TEST"), ("STOCHASTIC", "TEST")]),
        (read(text + "state { phase: TEST }"), [("AVE", "TEST"), ("STOCHASTIC", "TEST")]),
    ]:
        assert [(layer.pool, layer.phase) for layer in layers.values()] == expected
    assert [(key, layer.name, layer.phase) for key, layer in read(text).items()] == [
        ("pool", "pool", "TRAIN"),
        ("pool#2", "pool", "TEST"),
        ("both", "both", "TRAIN"),
    ]
    assert list(read(text, "TEST")) == ["pool", "both"]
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
    (pooling("kernel_size: 2\n pad_type: 1"), "6: pooling_param has no field 'pad_type'"),
    (
        pooling("round_mode: CEIL\n ceil_mode: false"),
        "6: ceil_mode contradicts round_mode on line 5",
    ),
    (pooling("torch_pooling: true\n ceil_mode: true"), "6: ceil_mode contradicts torch_pooling"),
    (pooling("dilation: 2\n kstride: 3"), "6: kstride contradicts dilation"),
    (pooling("kernel_size: 2 kernel: 3"), "1: in layer 'p', give kernel_size or kernel"),
    (pooling("kernel_size: 2\n axis: 2"), "6: axis must be 1"),
    (pooling("kernel_size: 2 engine: FAST"), "5: engine must be one of"),
    (pooling("kernel_size: 2 dilation: 0"), "1: in layer 'p', dilation must be between 1"),
    (pooling("kernel_size: 2 dilation: 2 pad: 3"), "1: .* less than the kernel .*, dilated"),
    (pooling("global_pooling: true dilation: 2"), "1: .* allows no dilation"),
    (pooling("kernel_size: [2, 3] kernel_h: 2"), "1: .* give either kernel_size, or"),
    (pooling("kernel_size: 2", 'name: "p" bottom: x'), "3: bottom must be a quoted"),
    *(
        (pooling(f"kernel_size: {numeral}"), "5: kernel_size must be a whole number")
        for numeral in ("1_0", "0o7", "0b1", "0x_1", "+2", "08")
    ),
    *(
        (eltwise(f"coeff: {numeral}"), "5: coeff must be a number")
        for numeral in ("1_0", "1.0_1", "1e1_0", "+1", "01.5", "1ff", "0x1")
    ),
    (pooling("kernel_size: 2 pool: 0b1"), "5: pool must be a name without quotes, or a number"),
    (eltwise("axis: 1"), "5: eltwise_param has no field 'axis'"),
    (pooling("kernel_h: 2\n kernel_h: 3"), "6: kernel_h takes one value"),
    (pooling("kernel_size: [2, 3, 3]"), "5: kernel_size has 3 entries, but the layer pools 2 axes"),
    (pooling("stride: 1 stride: 2\n stride: 2"), "6: stride has 3 entries"),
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
