"""The learners. They know NumPy arrays, and nothing of Dask, Zarr or files."""
