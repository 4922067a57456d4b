"""What `pypool.xarray` and `pypool.tables` share: the statistics as methods of an object."""
