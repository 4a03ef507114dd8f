"""One long file on a real cluster: shared out, named on the dashboard, and safe from kills."""

import os
import signal

import pandas as pd
import pytest
from dask.utils import key_split
from distributed import Client, LocalCluster, get_task_stream

import ddlearn
from tests.recordings.checks import assert_same_cells
from tests.recordings.test_index import drifting, write
from tests.toys import start_cli, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """Half an hour with an event in every tenth second, and its index from local threads."""
    folder = tmp_path_factory.mktemp("long")
    file = write(folder / "a.mp4", drifting(1800), qp="20")
    return file, ddlearn.index(file, folder / "a.zarr")


def workers_by_task(stream):
    found = {}
    for task in stream.data:
        found.setdefault(key_split(task["key"]), set()).add(task["worker"])
    return found


def test_every_worker_takes_pieces_and_the_results_are_those_of_one_machine(long, client, tmp_path):
    file, alone = long
    table = pd.DataFrame({"file": "a.mp4", "label": "x", "start": range(0, 1800, 10)})
    table = table.assign(end=table["start"] + 1)
    with get_task_stream(client) as stream:
        shared = ddlearn.index(file, tmp_path / "s.zarr", client=client)
        detector = ddlearn.fit(shared, events=table, client=client)
        events = detector.events(file, client=client)
        hits = ddlearn.search(shared, like=file, start=10, end=11.2, client=client)
    workers = workers_by_task(stream)
    assert len(workers["index footage"]) == len(workers["scan footage"]) == 2
    assert {"mine hard negatives", "search footage"} <= workers.keys()
    assert_same_cells(shared, alone, "a.mp4")
    assert len(events) == 180 and (hits["start"].round() % 10 == 0).all()
    pd.testing.assert_frame_equal(events.assign(file="a.mp4"), detector.events(alone))


def chunks_in(store):
    return len(list(store.glob("recordings/0/flow/c.*")))


def test_a_killed_worker_changes_nothing(long, tmp_path):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))
        job = ddlearn.submit(ddlearn.index, long[0], tmp_path / "s.zarr", client=client)
        wait_until(lambda: chunks_in(tmp_path / "s.zarr") or job.done())
        os.kill(victim, signal.SIGKILL)
        assert not job.done()
        assert_same_cells(job.result(), long[1], "a.mp4")


def test_a_killed_run_resumes(long, tmp_path):
    store = tmp_path / "s.zarr"
    process = start_cli("index", long[0], store)
    wait_until(lambda: (store / "recordings/0/activity/c.0").exists())
    process.kill()
    process.communicate()
    resumed = ddlearn.index(long[0], store)
    assert resumed.computed_seconds < 1800
    assert_same_cells(resumed, long[1], "a.mp4")


def test_an_index_on_s3_is_written_by_workers_and_read_back(client, s3, tmp_path):
    file = write(tmp_path / "a.mp4", drifting(70))
    remote = ddlearn.index(file, "s3://lab/index.zarr", storage_options=s3.options, client=client)
    assert_same_cells(remote, ddlearn.index(file, tmp_path / "a.zarr"), "a.mp4")
    assert (
        ddlearn.index(file, "s3://lab/index.zarr", storage_options=s3.options).computed_seconds == 0
    )
    assert len(ddlearn.search(remote, like=file, start=10, end=11.2, n=7, client=client)) == 7
