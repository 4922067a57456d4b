import copy
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from legacy.running import blob, contents, flat

from pypool import caffe
from pypool.caffe import Blob


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_data_and_diff_are_writable_zeros(dtype):
    made = Blob(2, 3, dtype=dtype)
    for array in (made.data, made.diff):
        np.testing.assert_array_equal(array, np.zeros((2, 3), dtype), strict=True)
    made.data += 1
    made.diff[1] = 2
    assert (flat(made.data), flat(made.diff)) == ([1] * 6, [0, 0, 0, 2, 2, 2])


def test_memory_is_allocated_on_first_use():
    tracemalloc.start()
    try:
        made = Blob(1000, 1000)
        assert tracemalloc.get_traced_memory()[0] < 100_000
        assert not made.data.any()
        assert 4_000_000 <= tracemalloc.get_traced_memory()[0] < 4_100_000
    finally:
        tracemalloc.stop()


def test_assignment_copies():
    made, values = Blob(2), np.ones(2, np.float32)
    view = made.data
    made.data = values
    values += 1
    assert flat(view) == flat(made.data) == [1, 1]


def test_const_forms_are_read_only_views():
    made = blob([1, 2])
    for const, writable in [(made.const_data, made.data), (made.const_diff, made.diff)]:
        with pytest.raises(ValueError, match="read-only"):
            const[0] = 5
        writable[0] = 6
        assert const[0] == 6


def test_sizes_and_offsets():
    made = Blob(2, 3, 4, 5)
    assert (made.shape, made.count, made.dtype) == ((2, 3, 4, 5), 120, np.float32)
    assert (made.num, made.channels, made.height, made.width) == (2, 3, 4, 5)
    assert [made.offset(*index) for index in np.ndindex(made.shape)] == list(range(120))
    assert (made.offset(1), made.offset(0, 3)) == (60, 60)
    with pytest.raises(ValueError, match="c must be between 0 and 3, not 4"):
        made.offset(0, 4)
    made.reshape(7, 8)
    assert (made.num, made.channels, made.height, made.width) == (7, 8, 1, 1)
    made.reshape(1, 1, 1, 1, 1)
    with pytest.raises(ValueError, match="at most 4 axes"):
        made.offset(0)


def test_a_blob_is_empty_until_reshaped():
    made = Blob()
    assert (made.shape, made.count, made.data.size) == ((), 0, 0)
    made.reshape()
    assert (made.shape, made.count, made.data.shape) == ((), 1, ())


def test_reshape_keeps_the_contents_up_to_the_largest_count():
    made = blob([1, 2, 3, 4, 5, 6])
    made.diff = made.data
    made.reshape(2, 2)
    assert made.data.tolist() == [[1, 2], [3, 4]]
    made.reshape_like(Blob(3, 2))
    assert made.data.tolist() == made.diff.tolist() == [[1, 2], [3, 4], [5, 6]]
    made.reshape((7,))
    assert flat(made.data) == flat(made.diff) == [0] * 7


@pytest.mark.parametrize(
    ("dims", "error"),
    [((-1,), ValueError), ((2.5,), TypeError), ((1,) * 33, ValueError), ((2**40,) * 2, ValueError)],
)
def test_a_bad_shape_changes_nothing(dims, error):
    made = blob([1, 2])
    with pytest.raises(error, match="shape"):
        made.reshape(*dims)
    assert made.data.tolist() == [1, 2]


@pytest.mark.parametrize("dtype", [np.float16, np.int64, complex, "text"])
def test_other_types_are_refused(dtype):
    with pytest.raises(TypeError, match="dtype must be"):
        Blob(1, dtype=dtype)


def test_sharing():
    owner, shares_data, shares_diff = blob([1, 2]), Blob(2, 1), Blob(2)
    shares_data.share_data(owner)
    shares_diff.share_diff(owner)
    owner.data += 1
    shares_diff.diff = 9
    assert (shares_data.data.tolist(), flat(shares_data.diff)) == ([[2], [3]], [0, 0])
    assert (flat(owner.diff), flat(shares_diff.data)) == ([9, 9], [0, 0])
    with pytest.raises(ValueError, match="count 3, but this blob has 2"):
        owner.share_data(Blob(3))
    with pytest.raises(TypeError, match="dtype float64"):
        owner.share_diff(Blob(2, dtype=np.float64))
    with pytest.raises(TypeError, match="must be a Blob"):
        owner.share_data(np.ones(2, np.float32))


def test_growing_ends_the_sharing():
    small, once_large = blob([1, 2]), blob([3, 4, 5, 6])
    once_large.reshape(2)
    once_large.share_data(small)
    once_large.reshape(4)
    assert (flat(once_large.data), flat(small.data)) == ([0] * 4, [1, 2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_update_subtracts_the_diff(dtype):
    data, diff = np.random.default_rng(0).random((2, 50)).astype(dtype)
    made = blob(data, dtype)
    made.diff = diff
    made.update()
    assert (flat(made.data), flat(made.diff)) == (flat(data - diff), flat(diff))


def test_an_integer_blob_refuses_update():
    with pytest.raises(TypeError, match="update needs a floating type"):
        Blob(2, dtype=np.int32).update()


def test_clear_param_diffs_zeroes_the_diffs_within_their_shape(mode):
    blobs = [blob([1, 2]), blob([3, 4], np.int32), Blob()]
    blobs[0].diff = [5, 6]
    blobs[0].reshape(1)
    caffe.clear_param_diffs(iter(blobs))
    blobs[0].reshape(2)
    assert [flat(each.diff) for each in blobs] == [[0, 6], [0, 0], []]
    assert [flat(each.data) for each in blobs] == [[1, 2], [3, 4], []]


@pytest.mark.parametrize("made", [Blob(), Blob(()), blob([[1, 2]], np.int32)], ids=repr)
def test_pickles_and_copies(made):
    for copied in (pickle.loads(pickle.dumps(made)), copy.deepcopy(made)):
        assert (contents([copied]), copied.dtype) == (contents([made]), made.dtype)
        assert not np.shares_memory(copied.data, made.data)


def test_without_cuda_the_gpu_is_refused_and_nothing_changes(tmp_path):
    script = """
import sys
sys.modules["pycuda"] = None
from pypool import caffe
blob = caffe.Blob(1)
blob.data = 2
for attempt in (caffe.set_mode_gpu, lambda: blob.gpu_data):
    try:
        attempt()
    except RuntimeError:
        print("refused")
caffe.EltwiseLayer().forward([blob, blob], [blob])
print(blob.data[0])
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    assert printed.split() == ["refused", "refused", "4.0"]
