"""Work on the driver shows as progress."""

import sys
from collections import Counter

import pytest

from ddlearn.parallel import Runner
from ddlearn.parallel.steps import driver_steps
from tests.cluster.test_progress import Terminal
from tests.toys import wait_until


def test_the_trials_stay_on_show_while_their_own_stages_come_and_go(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    with Runner() as runner, driver_steps(runner, "train-and-test", 3, "trials") as step:
        assert "Training and testing: 0 of 3 trials" in sys.stderr.getvalue()
        step()
        for _ in runner.map("predict", abs, [1, 2]):
            assert runner.monitor.status.startswith("Training and testing: 1 of 3 trials")
            assert "; Predicting: " in runner.monitor.status
        assert "Predicting" not in runner.monitor.status
    shown = sys.stderr.getvalue()
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")


@pytest.mark.parametrize("total", [1, 3])
def test_the_dashboard_counts_steps_and_is_left_clean_after_a_failure(cluster, client, total):
    def states():
        tasks = list(cluster.scheduler.tasks.values())
        return Counter(t.state == "memory" for t in tasks if t.prefix.name == "train-and-test")

    with (
        pytest.raises(KeyError),
        Runner(client) as runner,
        driver_steps(runner, "train-and-test", total, "trials") as step,
    ):
        wait_until(lambda: states() == {False: total})
        step()
        wait_until(lambda: states() == Counter({True: 1, False: total - 1}))
        raise KeyError
    wait_until(lambda: not states())
