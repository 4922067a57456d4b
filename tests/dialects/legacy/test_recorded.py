"""Results that Caffe 1.0 computed."""

import json
from pathlib import Path

import numpy as np
import pytest
from legacy.running import assert_close, backward, blob, flat, forward

from pypool import caffe

CASES = json.loads(Path(__file__).with_name("caffe-1.0.json").read_text())


def test_every_case_is_there():
    assert len(CASES) == 124


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["type"])
def test_matches_caffe(mode, case):
    layer = getattr(caffe, f"{case['type']}Layer")(**case["param"])
    exact = "MAX" in case["param"].values()
    # A recorded mask gives two runs: with it as a second top, and with it inside.
    for tops in range(len(case["top_data"]), 0, -1):
        bottom = [blob(values, shape=case["bottom_shape"]) for values in case["bottom_data"]]
        top = forward(layer, bottom, tops)
        assert [each.shape for each in top] == [tuple(case["top_shape"])] * tops
        pairs = list(zip([each.const_data for each in top], case["top_data"][:tops], strict=True))
        if "top_diff" in case:
            diffs = backward(layer, bottom, top, np.reshape(case["top_diff"], top[0].shape))
            pairs += zip(diffs, case["bottom_diff"], strict=True)
        for actual, recorded in pairs:
            if exact:
                assert flat(actual) == flat(np.float32(recorded))
            else:
                assert_close(actual.ravel(), recorded)
