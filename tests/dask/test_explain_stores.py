"""`explain` reads no cell of a real Zarr, HDF5 or netCDF4 array."""

import dataclasses

import h5py
import numpy as np
import pytest
import zarr

import pypool

CELLS = np.arange(300 * 400, dtype=np.int32).reshape(300, 400) % 1000
CALLS = [(pypool.max_pool, 3), (pypool.avg_pool, 2), (pypool.pyramid, "mean")]


def check_reports(array, monkeypatch):
    """Compare with the reports on the array that a real call reads."""
    cells, read = np.asanyarray(array), type(array).__getitem__
    wanted = [pypool.explain(function, cells, argument) for function, argument in CALLS]
    reads = []
    monkeypatch.setattr(type(array), "__getitem__", lambda *own: reads.append(1) or read(*own))
    monkeypatch.setattr(type(array), "__array__", lambda *own, **_: reads.append(1) or cells)
    found = [pypool.explain(function, array, argument) for function, argument in CALLS]
    assert reads == []
    assert found == [dataclasses.replace(each, copied_bytes=cells.nbytes) for each in wanted]
    pypool.max_pool(array, 2)
    assert reads


@pytest.mark.parametrize("order", "CF")
def test_zarr(tmp_path, monkeypatch, order):
    array = zarr.open_array(
        tmp_path / "x.zarr", mode="w", shape=CELLS.shape, dtype="i4", order=order, zarr_format=2
    )
    array[...] = CELLS
    check_reports(array, monkeypatch)


@pytest.mark.parametrize(("chunks", "dtype"), [(None, "<i4"), ((50, 50), ">f4")])
def test_hdf5(tmp_path, monkeypatch, chunks, dtype):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        check_reports(
            file.create_dataset("x", data=CELLS.astype(dtype), chunks=chunks), monkeypatch
        )


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
@pytest.mark.parametrize("attributes", [{}, {"scale_factor": np.float32(0.5)}])
def test_netcdf4(tmp_path, attributes):
    """Its class cannot be patched, so the file's cells are spoilt, and any read of them fails."""
    import netCDF4

    path = tmp_path / "x.nc"
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("y", 300)
        file.createDimension("x", 400)
        variable = file.createVariable("v", "i2", ("y", "x"), fletcher32=True)
        variable[...] = CELLS
        variable.setncatts(attributes)
        cells = variable[...]
    first_row = CELLS[0].astype("<i2").tobytes()
    path.write_bytes(path.read_bytes().replace(first_row, first_row[::-1]))
    with netCDF4.Dataset(path) as file:
        for function, argument in CALLS:
            wanted = pypool.explain(function, cells, argument)
            found = pypool.explain(function, file["v"], argument)
            assert found == dataclasses.replace(wanted, copied_bytes=cells.nbytes)
        with pytest.raises(RuntimeError, match="HDF error"):
            pypool.max_pool(file["v"], 2)
