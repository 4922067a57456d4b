"""The layers of `cuda_pooling` in float16 and bfloat16."""

from __future__ import annotations

from harness.results import Result
from harness.suite import Options

from cuda_suites import cuda_pooling


def run(options: Options) -> Result:
    return cuda_pooling.run(options, ("float16", "bfloat16"))
