import json

import pytest

import ddlearn
from ddlearn.events.tables import event_records


@pytest.fixture(scope="session")
def yard(tmp_path_factory):
    """A folder with a model of normal footage, and 16 s of video in which two things happen."""
    folder = tmp_path_factory.mktemp("yard")
    ddlearn.generated.recordings(folder / "usual", count=2, labels=())
    ddlearn.fit(folder / "usual", normal=True, store=folder / "index").save(folder / "normal")
    ddlearn.generated.recordings(folder, count=1, seconds=16, seed=5)
    return folder


@pytest.fixture(scope="session")
def detector(yard):
    return ddlearn.load_model(yard / "normal")


@pytest.fixture(scope="session")
def video(yard):
    return yard / "00.mp4"


@pytest.fixture(scope="session")
def expected(detector, video):
    """What scan finds in the video, without the file's name."""
    records = json.loads(json.dumps(event_records(detector.find(video))))
    assert len(records) >= 2
    return [{key: x for key, x in record.items() if key != "file"} for record in records]
