"""Which inputs a converted module keeps on a card. They follow the rows measured on an H100."""

from unittest import mock

import pytest
import torch
from torch import nn

from pypool.torch import _choice


@pytest.mark.usefixtures("real_thresholds")
@pytest.mark.parametrize(
    ("module", "shape", "runs_pypool"),
    [
        (nn.MaxPool2d(3, 2, 1), (64, 64, 112, 112), False),
        (nn.MaxPool2d(3, 2, 1), (256, 64, 112, 112), True),
        (nn.MaxPool2d(5, 1, 2), (64, 512, 20, 20), False),
        (nn.AvgPool2d(7, 1, 3), (64, 256, 40, 40), True),
        (nn.AvgPool2d(2), (32, 128, 56, 56), False),
        (nn.AvgPool2d(2), (256, 128, 56, 56), True),
        (nn.MaxPool3d(2), (32, 64, 16, 56, 56), False),
        (nn.MaxPool3d(2), (64, 64, 16, 56, 56), True),
        (nn.AdaptiveAvgPool2d(6), (1024, 512, 13, 13), True),
        (nn.AdaptiveAvgPool2d(1), (1024, 2048, 7, 7), False),
    ],
    ids=str,
)
def test_pypool_runs_only_where_it_makes_up_for_the_hosts_time(module, shape, runs_pypool):
    x = torch.zeros(()).expand(shape)
    with (
        mock.patch.object(torch.Tensor, "is_cuda", True),
        mock.patch.object(_choice, "_has_cuda_back_end", lambda: True),
    ):
        assert (_choice.for_module(module, x) is None) == runs_pypool
