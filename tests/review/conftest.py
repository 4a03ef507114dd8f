import shutil

import pytest

import ddlearn


@pytest.fixture(scope="session")
def yard(tmp_path_factory):
    """Three generated recordings with two falls each: their folder, table and index."""
    folder = tmp_path_factory.mktemp("yard")
    table = ddlearn.generated.recordings(folder / "videos", count=3, seconds=16, labels=["fall"])
    ddlearn.index(folder / "videos", folder / "index.zarr")
    return folder / "videos", table, folder / "index.zarr"


@pytest.fixture
def store(yard, tmp_path):
    return shutil.copytree(yard[2], tmp_path / "index.zarr")
