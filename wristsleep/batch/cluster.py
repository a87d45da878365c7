"""Connect to a Dask cluster, or start one in a SLURM job.

A scheduler runs any code that reaches it, so between machines every connection uses mutual TLS.
"""

import asyncio
import ipaddress
import logging
import os
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from wristsleep.core.errors import UsageError

logger = logging.getLogger(__name__)

SLURM = "slurm"
_INSECURE = "insecure://"
_WORKER_OPTIONS = (
    *("--nthreads", "1", "--memory-limit", "0", "--death-timeout", "60"),
    *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
)
_SHUTDOWN_S = 20


def check_scheduler(address: str) -> None:
    """Refuse an address that would send the study over a network without encryption."""
    if address == SLURM:
        if not ("SLURM_JOB_ID" in os.environ and shutil.which("srun")):
            raise UsageError("--scheduler slurm works inside a SLURM job. Submit it with sbatch.")
    elif not address.startswith(("tls://", _INSECURE)) and not _is_loopback(address):
        raise UsageError(
            f"{address} is not encrypted, and is not a loopback address: anyone who can reach that "
            "scheduler can run code as you. Use --scheduler slurm or a tls:// address. On a "
            f"network that only you can reach, ask for it by name: {_INSECURE}HOST:PORT."
        )


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield a Dask client of the cluster that `--scheduler` names."""
    try:
        from distributed import Client, Security
    except ImportError:
        raise UsageError(
            "--scheduler needs Dask, the `cluster` extra. Install it with: "
            "pip install distributed cryptography"
        ) from None
    with _silenced("distributed.client"), ExitStack() as stack:
        if address == SLURM:
            address, security = stack.enter_context(_slurm_cluster())
        else:
            security = Security()
            if address.startswith("tls://") and not security.tls_client_cert:
                raise UsageError(
                    f"{address} needs a client certificate. Set ca-file, client.cert and "
                    "client.key under distributed.comm.tls in Dask's configuration."
                )
        logger.info("Connecting to %s.", address)
        try:
            client = Client(
                address.replace(_INSECURE, "tcp://"), security=security, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise UsageError(
                f"No Dask scheduler answers at {address} ({error}). "
                "Give the address that `dask scheduler` printed, and for TLS its certificates."
            ) from None
        yield stack.enter_context(client)


def expected_workers(address: str) -> int:
    """Return how many workers are known to be on their way: one for each task of a SLURM job."""
    return int(os.environ.get("SLURM_NTASKS", 0)) if address == SLURM else 0


@contextmanager
def _silenced(library: str) -> Iterator[None]:
    """Keep out the tracebacks that a library logs for failures which are explained here."""
    log = logging.getLogger(library)
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        log.setLevel(level)


def _is_loopback(address: str) -> bool:
    """Judge the address as written: a name could resolve to anything."""
    try:
        host = urlsplit(address if "://" in address else f"tcp://{address}").hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@contextmanager
def _slurm_cluster() -> Iterator[tuple[str, Any]]:
    """Run a scheduler here and a worker in each task of the job, under a key made for this run."""
    import dask.config
    from distributed import Scheduler, Security, SpecCluster

    security = Security.temporary()
    options = {
        "protocol": "tls",
        "host": socket.gethostname(),
        "port": 0,
        "dashboard": False,
        "dashboard_address": "127.0.0.1:0",
        "security": security,
    }
    # Dask's status pages have no authentication, so there are none.
    with dask.config.set({"distributed.scheduler.http.routes": []}):
        cluster = SpecCluster(
            scheduler={"cls": Scheduler, "options": options},
            security=security,
            silence_logs=logging.CRITICAL,
        )
    address = cluster.scheduler_address
    command = ["srun", sys.executable, "-m", "dask", "worker", address, *_WORKER_OPTIONS]
    with cluster, subprocess.Popen(command, env=os.environ | _worker_settings(security)) as srun:

        def end_with_workers() -> None:
            """A run waits for workers as long as there is a scheduler."""
            if srun.wait() and not ending.is_set():
                logger.error("srun ended with status %d.", srun.returncode)
            if not ending.is_set():
                asyncio.run_coroutine_threadsafe(
                    cluster.scheduler.close(), cluster.loop.asyncio_loop
                )

        ending = threading.Event()
        threading.Thread(target=end_with_workers, daemon=True).start()
        try:
            yield address, security
        finally:
            ending.set()
            cluster.close()  # It tells the workers to leave, which SLURM counts as success.
            with suppress(subprocess.TimeoutExpired):
                srun.wait(_SHUTDOWN_S)
            srun.terminate()


def _worker_settings(security: Any) -> dict[str, str]:
    """Hand the key over in the environment, which no other user can read, unlike arguments."""
    return {
        "SLURM_EXPORT_ENV": "ALL",  # After `sbatch --export=NONE`, srun would pass nothing on.
        "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True",
        "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": security.tls_ca_file,
        "DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT": security.tls_worker_cert,
        "DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY": security.tls_worker_key,
        "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
        # A worker whose heartbeat crosses the end of a good run would log a traceback.
        "DASK_LOGGING": repr({"distributed": "error", "distributed.worker": "critical"}),
    }
