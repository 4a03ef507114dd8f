from types import SimpleNamespace

import pytest

import ddlearn


@pytest.fixture(scope="session")
def yard(tmp_path_factory):
    """Generated recordings with falls and fires: four to train on, indexed, and one to test on."""
    folder = tmp_path_factory.mktemp("yard")
    table = ddlearn.generated.recordings(folder / "videos")
    return SimpleNamespace(
        videos=folder / "videos",
        boxes=table,
        table=table[["file", "label", "start", "end"]],
        index=ddlearn.index(folder / "videos", folder / "videos.zarr"),
        new=folder / "new" / "00.mp4",
        truth=ddlearn.generated.recordings(folder / "new", count=1, seed=1),
    )
