"""Max-margin recognition of dynamic textures and scenes, on Dask."""
