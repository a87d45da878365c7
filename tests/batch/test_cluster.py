"""The encrypted cluster, with a real scheduler and real workers on loopback."""

import logging
import os
import socket

import pytest

from wristsleep.batch.cluster import check_scheduler, connected
from wristsleep.batch.runner import run_batch
from wristsleep.core.errors import UsageError, WristsleepError

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


@pytest.fixture
def srun(tmp_path, monkeypatch):
    """Stand in for a SLURM job on this machine. Returns a function that writes its `srun`."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.setattr(socket, "gethostname", lambda: "127.0.0.1")

    def write(body):
        (tmp_path / "srun").write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "srun").chmod(0o755)

    return write


def test_a_slurm_job_runs_on_tls_and_turns_away_clients_without_its_key(srun, tmp_path):
    srun(f'echo "$@" > {tmp_path}/arguments; exec "$@" --host 127.0.0.1 --nworkers 2')
    with connected("slurm") as client:
        client.wait_for_workers(2, timeout=120)
        address = client.scheduler.address
        assert all(each.startswith("tls://127.0.0.1:") for each in (address, *client.nthreads()))
        assert client.submit(os.getpid).result() != os.getpid()
        levels = client.run(lambda: logging.getLogger("distributed.worker").getEffectiveLevel())
        assert set(levels.values()) == {logging.CRITICAL}
        own, other = client.security, distributed.Security.temporary()
        forged = distributed.Security(
            tls_ca_file=own.tls_ca_file,
            tls_client_cert=other.tls_client_cert,
            tls_client_key=other.tls_client_key,
        )
        plain = address.replace("tls", "tcp")
        for place, security in ((address, other), (address, forged), (plain, None)):
            with pytest.raises(OSError, match=r"Timed out|closed|TLS"):
                distributed.Client(place, security=security, timeout=1, set_as_default=False)
        assert len(client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.workers])) == 2
    assert "BEGIN" not in (tmp_path / "arguments").read_text()


def test_a_batch_runs_in_a_slurm_job_that_was_told_to_export_nothing(srun, monkeypatch):
    monkeypatch.setenv("SLURM_EXPORT_ENV", "NONE")
    srun('[ "$SLURM_EXPORT_ENV" = ALL ] && exec "$@" --host 127.0.0.1 --no-nanny')
    assert run_batch(abs, [-1, -2, -3], scheduler="slurm") == [1, 2, 3]


def test_a_tls_cluster_of_ones_own_is_used_with_the_certificates_in_dasks_settings():
    own = distributed.Security.temporary()
    place = {"host": "127.0.0.1", "protocol": "tls", "dashboard_address": "127.0.0.1:0"}

    def batch(keys):
        tls = {"cert": keys.tls_client_cert, "key": keys.tls_client_key}
        comm = {"tls.ca-file": own.tls_ca_file, "tls.client": tls, "timeouts.connect": "2s"}
        with dask.config.set({f"distributed.comm.{name}": comm[name] for name in comm}):
            return run_batch(abs, [-1, -2], scheduler=cluster.scheduler_address)

    with distributed.LocalCluster(n_workers=1, processes=False, security=own, **place) as cluster:
        assert batch(own) == [1, 2]
        with pytest.raises(UsageError, match="its certificates"):
            batch(distributed.Security.temporary())


def test_a_batch_ends_when_its_workers_cannot_start(srun):
    srun("sleep 1; exit 1")
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "2s"})
    with impatient, pytest.raises(WristsleepError, match=r"was lost|No Dask scheduler"):
        run_batch(abs, [-1], scheduler="slurm")


@pytest.mark.parametrize(
    "address", ["tcp://node.invalid:8786", "node.invalid:8786", "ws://192.0.2.1:1", "tcp://[", ":1"]
)
def test_a_plain_address_elsewhere_is_refused_before_any_connection(address, monkeypatch):
    monkeypatch.setattr(distributed, "Client", pytest.fail)
    with pytest.raises(UsageError, match="not encrypted"):
        run_batch(abs, [], scheduler=address)


@pytest.mark.parametrize(
    ("address", "dialled"),
    [
        ("localhost:1", "localhost:1"),
        ("tcp://[::1]:1", "tcp://[::1]:1"),
        ("insecure://node.invalid:1", "tcp://node.invalid:1"),
    ],
)
def test_loopback_and_an_address_asked_for_by_name_are_dialled(address, dialled, monkeypatch):
    def client(place, **_):
        raise OSError(f"dialled {place}")

    monkeypatch.setattr(distributed, "Client", client)
    with pytest.raises(UsageError) as refusal:
        run_batch(abs, [1], scheduler=address)
    assert f"dialled {dialled}" in str(refusal.value)


def test_tls_without_a_certificate_and_slurm_outside_a_job_say_what_to_do(monkeypatch):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    with pytest.raises(UsageError, match="client certificate"):
        run_batch(abs, [1], scheduler="tls://127.0.0.1:1")
    with pytest.raises(UsageError, match="sbatch"):
        check_scheduler("slurm")
