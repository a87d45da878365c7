"""Whatever stops `extract`, the next run ends with the results of an undisturbed one."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from joblib import cpu_count

from wristsleep.batch.runner import iter_batch, run_batch
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.io.results.feature_store import open_features
from wristsleep.pipeline.extract import extract

NIGHTS = 12

two_cores = pytest.mark.skipif(cpu_count() < 2, reason="needs two cores")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for night in range(NIGHTS):
        rng = np.random.default_rng(night)
        (folder / f"n{night:02}").mkdir()
        beats = pd.DataFrame({"time": np.cumsum(rng.normal(1, 0.03, 1800)).round(3)})
        beats.to_csv(folder / f"n{night:02}/beats.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def undisturbed(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    assert extract(study, folder, jobs=1)["status"].tolist() == ["ok"] * NIGHTS
    return results(folder)


@pytest.fixture
def launch():
    """Start Python processes, each in a group of its own, and end what is left of them."""
    started = []

    def start(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        options = {"stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL, **options}
        started.append(subprocess.Popen(command, text=True, start_new_session=True, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def results(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return found


def in_mid_run(launch, study, output, jobs):
    run = launch("-m", "wristsleep", "extract", study, "-o", output, "--jobs", jobs, "--quiet")
    wait_for(lambda: len(list(output.glob("*.parquet"))) > 1 or run.poll() is not None)
    return run


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@two_cores
def test_after_a_kill_no_worker_lingers_and_the_next_run_carries_on(
    launch, study, undisturbed, tmp_path, cli
):
    run = in_mid_run(launch, study, tmp_path, jobs=2)
    workers = psutil.Process(run.pid).children()
    run.kill()
    wait_for(lambda: not any(map(alive, workers)))
    with pytest.raises(WristsleepError, match="not a finished features folder"):
        open_features(tmp_path)
    assert "Reusing" in cli("extract", study, "-o", tmp_path, "--jobs", 1).stderr
    assert results(tmp_path) == undisturbed


@two_cores
def test_ctrl_c_ends_quietly_and_the_next_run_carries_on(launch, study, undisturbed, tmp_path):
    run = in_mid_run(launch, study, tmp_path, jobs=2)
    os.killpg(run.pid, signal.SIGINT)
    assert run.communicate()[1].split() == ["Aborted!"]
    assert run.returncode == 1
    extract(study, tmp_path, jobs=1)
    assert results(tmp_path) == undisturbed


@two_cores
def test_a_workers_death_changes_nothing(launch, study, undisturbed, tmp_path):
    run = in_mid_run(launch, study, tmp_path, jobs=2)
    max(psutil.Process(run.pid).children(), key=lambda child: child.memory_info().rss).kill()
    assert "Traceback" not in run.communicate()[1]
    assert run.returncode == 0
    assert results(tmp_path) == undisturbed


def test_a_second_run_is_turned_away_and_the_first_is_unharmed(
    launch, study, undisturbed, tmp_path, cli
):
    first = in_mid_run(launch, study, tmp_path, jobs=1)
    first.send_signal(signal.SIGSTOP)
    second = cli("extract", study, "-o", tmp_path)
    first.send_signal(signal.SIGCONT)
    assert (second.exit_code, first.wait()) == (1, 0)
    assert "another wristsleep run" in second.stderr
    assert results(tmp_path) == undisturbed


def test_a_disk_that_fills_up_leaves_only_whole_files(launch, study, undisturbed, tmp_path):
    # A limit on file size makes the system refuse a write halfway, as a full disk does.
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000));"
        "from wristsleep.cli.main import main; main()"
    )
    run = launch("-B", "-c", script, "extract", study, "-o", tmp_path, "--jobs", 1, "--quiet")
    (message,) = run.communicate()[1].splitlines()
    assert "Make room" in message
    assert (run.returncode, results(tmp_path)) == (1, {})
    extract(study, tmp_path, jobs=1)
    assert results(tmp_path) == undisturbed


@pytest.fixture
def cluster(launch, tmp_path_factory):
    """A Dask scheduler and a way to start its workers, all listening on loopback only."""
    pytest.importorskip("distributed")
    folder = tmp_path_factory.mktemp("dask")
    file = folder / "scheduler.json"
    common = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    options = {
        "stderr": subprocess.DEVNULL,
        "cwd": folder,
        "env": os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"},
    }
    scheduler = launch(
        "-m", "dask", "scheduler", "--port", 0, "--scheduler-file", file, *common, **options
    )
    wait_for(lambda: file.exists() and file.read_text().endswith("}"))
    address = json.loads(file.read_text())["address"]

    def worker():
        return launch(
            "-m", "dask", "worker", address, "--nthreads", 1, "--no-nanny", *common, **options
        )

    # A batch waits for workers as long as there is a scheduler, and a test must not.
    deadline = threading.Timer(180, scheduler.kill)
    deadline.start()
    yield address, worker
    deadline.cancel()


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(
    cluster, launch, study, undisturbed, tmp_path
):
    from distributed import Client

    address, start_worker = cluster
    workers = [start_worker() for _ in range(2)]
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    arguments = ("extract", study.name, "-o", tmp_path, "--scheduler", address)
    run = launch("-m", "wristsleep", *arguments, cwd=study.parent)
    wait_for(lambda: any(tmp_path.glob("*.parquet")) or run.poll() is not None)
    workers[0].kill()
    assert not (tmp_path / "recordings.csv").exists()
    assert "Traceback" not in run.communicate(timeout=120)[1]
    assert run.returncode == 0
    assert results(tmp_path) == undisturbed


def test_work_that_kills_its_cluster_workers_fails_alone(cluster):
    address, start_worker = cluster
    for _ in range(3):  # One for each of the two tries, and one that lives.
        start_worker()

    def work(number):
        return os._exit(1) if number == 1 else number

    batch = iter_batch(work, range(3), scheduler=address, if_fatal=lambda _: "fatal")
    assert dict(batch) == {0: 0, 1: "fatal", 2: 2}


def test_a_worker_that_dies_while_handing_over_its_result_stalls_nothing(cluster, tmp_path):
    address, start_worker = cluster
    for _ in range(3):
        start_worker()

    class LostInTransit:
        def __reduce__(self):
            os._exit(1)

    def work(_):
        tries = len(list(tmp_path.iterdir()))
        (tmp_path / str(tries)).touch()
        if tries == 1:  # The scheduler's own second try, while the result is still awaited.
            os._exit(1)
        return "done" if tries else LostInTransit()

    assert run_batch(work, [0], scheduler=address) == ["done"]


def test_a_lost_scheduler_ends_the_run_with_a_message(cluster, launch, study, tmp_path):
    from distributed import Client

    address, start_worker = cluster
    start_worker()
    with Client(address, set_as_default=False) as client:
        scheduler = client.run_on_scheduler(os.getpid)
    run = launch("-m", "wristsleep", "extract", study, "-o", tmp_path, "--scheduler", address)
    wait_for(lambda: any(tmp_path.glob("*.parquet")) or run.poll() is not None)
    os.kill(scheduler, signal.SIGKILL)
    messages = run.communicate(timeout=120)[1]
    assert "was lost" in messages
    assert "Traceback" not in messages
    assert run.returncode == 1


def test_a_wrong_scheduler_address_is_refused_and_removes_nothing(study, tmp_path):
    pytest.importorskip("distributed")
    extract(study / "n00", tmp_path)
    before = results(tmp_path)
    with pytest.raises(UsageError, match="No Dask scheduler"):
        extract(study, tmp_path, scheduler="nonsense://127.0.0.1:1")
    assert results(tmp_path) == before
