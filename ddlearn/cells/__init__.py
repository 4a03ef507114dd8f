"""Statistics for each short step and small cell of a recording, and pooling them over regions.

Nothing here knows of files, Dask or Zarr.
"""
