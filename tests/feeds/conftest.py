import json

import pytest

import ddlearn
from ddlearn.events.tables import event_records


@pytest.fixture(scope="session")
def yard(tmp_path_factory):
    """A folder with a model of events, and 16 s of video in which two things happen."""
    folder = tmp_path_factory.mktemp("yard")
    marked = ddlearn.generated.recordings(folder / "marked", count=3, seconds=16)
    ddlearn.fit(folder / "marked", events=marked, store=folder / "index").save(folder / "events")
    ddlearn.generated.recordings(folder, count=1, seconds=16, seed=5)
    return folder


@pytest.fixture(scope="session")
def detector(yard):
    return ddlearn.load_model(yard / "events")


@pytest.fixture(scope="session")
def video(yard):
    return yard / "00.mp4"


@pytest.fixture(scope="session")
def expected(detector, video):
    """What scan finds in the video, without the file's name."""
    records = json.loads(json.dumps(event_records(detector.find(video))))
    assert len(records) >= 2
    return [{key: x for key, x in record.items() if key != "file"} for record in records]
