"""Fuzz the prototxt reader with atheris. Run it by hand; pytest does not collect it.

    python tests/dialects/legacy/fuzz_prototxt.py -max_total_time=600 [CORPUS_FOLDER]

Any file must give layers that pickle, or a short ValueError that names one of its lines. Any
other exception, a hang, or any warning but the one about layers that are not read is a finding: add
it to test_prototxt.py.
"""

import pickle
import random
import re
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pypool", "google.protobuf.text_format"]):
    import pypool.caffe._net  # noqa: F401 (read_layers would import it too late to be traced)
    from pypool import caffe

SEEDS = Path(__file__).with_name("prototxt")
WORDS = [
    *("layer", "layers", "name", "top", "type", "phase", "include", "exclude", "state", "stage"),
    *("pooling_param", "pool", "method", "kernel_size", "kernel_h", "kernel_w", "stride"),
    *("stride_h", "stride_w", "pad", "pad_h", "pad_w", "global_pooling", "round_mode", "engine"),
    *("eltwise_param", "operation", "coeff", "stable_prod_grad", "POOLING", "ELTWISE", "TRAIN"),
    *("TEST", "STOCHASTIC", "PROD", "FLOOR", "true", "nan", "-inf", "1e999", "0x", "2147483648"),
    *("ceil_mode", "torch_pooling", "dilation", "kstride", "avg_include_pad", "axis", "bottom"),
    *("MKLDNN", "SPP", "ROI_POOLING", "false", "1_0", "0b1", "\\?", "#2"),
    *("0", "1", "2", "-1", "17", "25", "010", "AVG", "Pooling", "Eltwise", "{}", "[]", '""'),
    *("\\x", "\\u", "\\U0011", "\\ud800", "\\777", "\\N{", "\ufeff", "\r\n", "[a.b/c]", "\u0661"),
]


def check(path, content):
    path.write_bytes(content)
    for phase in (None, "TEST"):
        try:
            layers = caffe.read_layers(path, phase)
        except ValueError as error:
            named = re.match(rf"{re.escape(str(path))}, line (\d+): ", str(error))
            assert named, error
            assert 1 <= int(named[1]) <= len(content.splitlines()) + 1, error
            assert len(str(error).encode()) < 2000, error
        else:
            assert repr(pickle.loads(pickle.dumps(layers))) == repr(layers)


def mutated(content, most_bytes, seed):
    """Changing bytes seldom leaves the syntax whole, so half the time change a word or a line."""
    draw = random.Random(seed)
    if not content or draw.random() < 0.5:
        return atheris.Mutate(content, most_bytes)
    if draw.random() < 0.5:
        pieces = re.split(rb"([\w.+-]+)", content)
        pieces[min(draw.randrange(len(pieces)) | 1, len(pieces) - 1)] = draw.choice(WORDS).encode()
    else:
        pieces = content.splitlines(keepends=True)
        place = draw.randrange(len(pieces))
        pieces[place : place + draw.randrange(2)] = draw.choice([[], [draw.choice(pieces)]])
    return b"".join(pieces)[:most_bytes]


def main():
    warnings.simplefilter("error")
    warnings.filterwarnings("ignore", ".* has layers that pool but are not read", UserWarning)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in WORDS)
        (folder / "words").write_text("".join(f'"{word}"\n' for word in escaped))
        (folder / "corpus").mkdir()
        options = [f"-dict={folder / 'words'}", "-timeout=10", "-max_len=2048"]
        # libFuzzer saves what it finds in the first folder, which must not be the seeds'.
        arguments = [sys.argv[0], *options, *sys.argv[1:], str(folder / "corpus"), str(SEEDS)]
        atheris.Setup(arguments, partial(check, folder / "net.prototxt"), custom_mutator=mutated)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
