import runpy

import numpy as np
import pytest
from documents import ROOT, examples, run_docstring
from legacy import naive
from legacy.running import assert_close, blob, forward, small_integers

import pypool
from pypool import caffe, paddle

PUBLIC = [
    caffe,
    paddle,
    *filter(callable, (getattr(part, name) for part in (caffe, paddle) for name in part.__all__)),
]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_each_public_name_has_an_example_that_holds(public):
    run_docstring(public, caffe=caffe, paddle=paddle, np=np)


@pytest.mark.parametrize("example", examples("protobuf"), ids=str)
def test_an_example_that_reads_caffes_files(example):
    example.run()


def test_the_porting_pages_recipe_for_leaving_caffe():
    for length, k, s, p in np.ndindex(7, 4, 4, 4):
        length, k, s = length + 1, k + 1, s + 1
        window = ((k, k), (s, s), (p, p))
        if p >= k or (s > k and not p) or min(naive.caffe_sizes((length, 5), *window)) < 1:
            continue
        x, fields = small_integers(0, (1, 1, length, 5)), {"kernel_size": k, "stride": s, "pad": p}
        for pool, y in [
            ("MAX", pypool.max_pool(x, k, s, p, ceil_mode=True)),
            ("AVE", pypool.avg_pool(x, k, s, p, ceil_mode=True, count_include_pad=True)),
        ]:
            assert_close(forward(caffe.PoolingLayer(pool=pool, **fields), [blob(x)])[0].data, y)


def test_the_ported_program_prints_what_pycaffe_printed(capsys):
    folder = ROOT / "examples/pycaffe"
    runpy.run_path(str(folder / "after.py"))
    assert capsys.readouterr().out == (folder / "output.txt").read_text()
