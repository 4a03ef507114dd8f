import gc
import itertools
import os
import subprocess
import sys
import threading
import uuid
import weakref

import cv2
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import ddlearn
from ddlearn import InputError
from ddlearn.parallel import Runner, shipping
from ddlearn.parallel.threads import ThreadPool
from ddlearn.parallel.workers import WorkerPool
from tests.toys import ROOT, wait_until


@pytest.fixture(params=["threads", "workers"])
def runner(request):
    client = request.getfixturevalue("client") if request.param == "workers" else None
    with Runner(client) as running:
        yield running


def test_a_stream_is_ordered_and_takes_few_items_ahead(runner):
    source = itertools.count()
    results = runner.stream("square", lambda n: n * n, source, ahead=3)
    assert list(itertools.islice(results, 20)) == [n * n for n in range(20)]
    assert next(source) == 22
    results.close()


def test_a_stream_yields_what_came_before_an_error(runner):
    def refuse_three(n):
        if n == 3:
            raise InputError("three")
        return n

    for function, items in (refuse_three, range(9)), (int, map(refuse_three, range(9))):
        results = runner.stream("refuse", function, items)
        assert list(itertools.islice(results, 3)) == [0, 1, 2]
        with pytest.raises(InputError, match="three"):
            next(results)


def test_a_stream_lets_go_of_what_it_has_yielded(runner):
    results = runner.stream("fill", np.ones, itertools.repeat(5), ahead=2)
    taken = [weakref.ref(result) for result in itertools.islice(results, 30)]
    gc.collect()
    assert sum(result() is not None for result in taken) <= 1
    if runner.client:
        wait_until(lambda: len(runner.client.who_has()) <= 2, 10)
    results.close()


def test_a_long_stage_is_submitted_in_parts(runner, monkeypatch):
    monkeypatch.setattr("ddlearn.parallel.runner._MOST_IN_FLIGHT", 6)
    monkeypatch.setattr("ddlearn.parallel.runner._IN_FLIGHT_PER_THREAD", 0)
    taken, pool = {}, WorkerPool if runner.client else ThreadPool
    in_flight, submit = [0], pool.submit

    def counted(self, items):
        counted.total += len(items)
        in_flight.append(counted.total - len(taken))
        return submit(self, items)

    counted.total = 0
    monkeypatch.setattr(pool, "submit", counted)
    for index, result in runner.as_completed("square", lambda n: n * n, range(40)):
        taken[index] = result
    assert taken == {n: n * n for n in range(40)}
    assert max(in_flight) == 6


@pytest.mark.parametrize("kind", [InputError, KeyError])
def test_the_error_of_one_task_among_many_is_raised_as_it_is(runner, kind):
    def refuse_three(n):
        if n == 3:
            raise kind("three")

    with pytest.raises(kind, match="three"):
        list(runner.map("refuse", refuse_three, range(9)))


@pytest.mark.parametrize(("threads", "size"), [(2, 4), (200, 4), (1000, 20), (50_000, 10)])
def test_tasks_grow_with_the_cluster_and_their_number_has_no_cap(monkeypatch, threads, size):
    monkeypatch.setattr(Runner, "threads", threads)
    assert {len(batch) for batch in Runner().batches(range(1_000_000), 4)} == {size}


class Large:
    """Tells which process runs it, and which unpickled copy it is."""

    def __getstate__(self):
        return bytes(4 << 20)

    def __setstate__(self, _):
        self.copy = uuid.uuid4()

    def __call__(self, _):
        return os.getpid(), self.copy


@pytest.mark.parametrize("how", ["map", "stream"])
def test_a_large_function_reaches_each_worker_once_and_is_freed(client, cluster, how):
    with Runner(client) as runner:
        copies = set(getattr(runner, how)("large", Large(), range(40)))
    assert sorted(pid for pid, _ in copies) == sorted(client.run(os.getpid).values())
    assert not any(client.run(lambda: len(shipping._kept)).values())
    wait_until(
        lambda: not any("function" in key for key in list(cluster.scheduler.task_metadata)), 10
    )


def test_overlapping_jobs_give_the_libraries_their_threads_back():
    def counts():
        return [cv2.getNumThreads(), *(library["num_threads"] for library in threadpool_info())]

    def hold(inside, leave):
        with Runner() as runner:
            return list(runner.map("hold", lambda _: inside.set() or leave.wait(30), [0]))

    before = cv2.getNumThreads()
    cv2.setNumThreads(3)
    with threadpool_limits(2, "blas"):
        expected, jobs = counts(), []
        for _ in range(2):
            inside, leave = threading.Event(), threading.Event()
            jobs.append((ddlearn.submit(hold, inside, leave), leave))
            assert inside.wait(30)
        for job, leave in jobs:  # the first to start is the first to end
            assert cv2.getNumThreads() == 1
            leave.set()
            job.result(30)
        assert counts() == expected
    cv2.setNumThreads(before)


LOCAL_RUN = """
import sys
from ddlearn._version import build
from ddlearn.parallel import Runner, config, connection
from ddlearn.store import Location, Store

with connection.connect(None, None), Runner() as runner:
    runner.hold(Store.create(Location(sys.argv[1])))
    assert list(runner.stream("a", abs, [-1])) == list(runner.map("b", abs, [-1])) == [1]
assert not build.cache_info().misses
heavy = {"dask", "distributed", "fsspec", "rich"}
print(config.setting("tile-size"), *sorted(heavy & set(sys.modules)))
"""


def local_run(home, **variables):
    inherited = {name: value for name, value in os.environ.items() if "DASK_" not in name}
    command = [sys.executable, "-c", LOCAL_RUN, home / uuid.uuid4().hex]
    variables = inherited | {"HOME": str(home)} | variables
    return subprocess.check_output(command, cwd=ROOT, env=variables, text=True).split()


def test_a_local_run_imports_dask_only_for_a_setting(tmp_path):
    (folder := tmp_path / ".config" / "dask").mkdir(parents=True)
    (folder / "other.yaml").write_text("jobqueue: {}")
    assert local_run(tmp_path) == ["None"]
    assert local_run(tmp_path, DASK_DDLEARN__TILE_SIZE="7")[0] == "7"
    (folder / "mine.yaml").write_text("ddlearn: {tile-size: 9}")
    assert local_run(tmp_path)[0] == "9"
