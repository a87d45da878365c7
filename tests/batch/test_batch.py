import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from joblib import cpu_count

from wristsleep.batch import machine, progress
from wristsleep.batch.runner import iter_batch, run_batch
from wristsleep.core.errors import WristsleepError

two_cores = pytest.mark.skipif(cpu_count() < 2, reason="needs two cores")


def test_one_job_or_one_item_needs_no_pool():
    script = (
        "import sys; from wristsleep.batch.runner import run_batch;"
        "print(run_batch(abs, [-1, -2], jobs=1), run_batch(abs, [-3]), 'joblib' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"[1, 2] [3] False"


@two_cores
def test_workers_keep_the_order_and_have_one_thread_each():
    def work(number):
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        return number, os.getpid(), {pool["num_threads"] for pool in threadpool_info()}

    numbers, processes, threads = zip(*run_batch(work, range(9), jobs=2), strict=True)
    assert numbers == tuple(range(9))
    assert os.getpid() not in processes
    assert set().union(*threads) == {1}


@two_cores
def test_workers_follow_a_change_of_folder(tmp_path, monkeypatch):
    run_batch(abs, range(2), jobs=2)
    monkeypatch.chdir(tmp_path)
    assert run_batch(lambda _: Path.cwd(), range(2), jobs=2) == [tmp_path] * 2


@two_cores
def test_a_workers_death_costs_only_an_item_that_keeps_causing_it(tmp_path):
    def work(number):
        once = tmp_path / "died"
        if number == 6 or (number == 1 and not once.exists()):
            once.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    results = dict(iter_batch(work, range(9), jobs=2, if_fatal=lambda _: "fatal"))
    assert results == {number: number for number in range(9)} | {6: "fatal"}
    with pytest.raises(WristsleepError, match="worker process died"):
        run_batch(work, [5, 6], jobs=2)


@two_cores
def test_workers_are_limited_by_cores_items_and_memory(monkeypatch):
    monkeypatch.setattr(machine, "available_bytes", lambda: 1e9)
    assert machine.worker_count(10_000, 10_000) == cpu_count()
    assert machine.worker_count(None, 2) == 2
    assert [machine.worker_count(2, 9, need) for need in (4e8, 6e8, 5e9)] == [2, 1, 1]


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
        ("4:memory:/slurm/job_7", "memory/slurm/job_7/memory.limit_in_bytes"),
    ],
)
def test_a_jobs_memory_limit_outranks_the_machines(tmp_path, monkeypatch, membership, file):
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "cgroup")
    (tmp_path / "cgroup").write_text(membership)
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("5000000\n")
    assert machine.available_bytes() == 5e6


def test_long_work_logs_its_progress(monkeypatch, caplog):
    monkeypatch.setattr(progress, "_LOG_EVERY_S", 0)
    with caplog.at_level(logging.INFO, "wristsleep"):
        run_batch(abs, range(2), jobs=1, description="Staging")
    assert caplog.messages == ["Staging: 1 of 2", "Staging: 2 of 2"]
