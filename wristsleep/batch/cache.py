"""Run a batch over recordings, computing only what changed since the last run."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar, Unpack

from wristsleep.batch.runner import WORKER_DIED, BatchOptions, iter_batch
from wristsleep.core.errors import WristsleepError, explain, first_few
from wristsleep.core.status import RecordingStatus
from wristsleep.core.version import __version__
from wristsleep.io.results.fingerprints import Fingerprint, code_fingerprint, fingerprints
from wristsleep.io.results.ledger import digest
from wristsleep.io.results.outputs import OutputFolder
from wristsleep.io.results.serialisation import plain

logger = logging.getLogger(__name__)

_NAMES_SHOWN = 5


Argument = TypeVar("Argument")
Content = TypeVar("Content", bytes, Path)


@dataclass(frozen=True)
class Task(Generic[Argument]):
    """The work on one recording, and everything that its result depends on."""

    name: str
    argument: Argument
    files: Sequence[Path]
    settings: Mapping[str, object]
    """Sections or plain values, under the names that the user is told when they change."""


@dataclass(frozen=True)
class Outcome(Generic[Content]):
    """A task's result. Its files are bytes from a worker, and paths once they are stored.

    Only the main process writes, so a stray worker harms nothing.
    """

    statuses: Sequence[RecordingStatus]
    files: Mapping[str, Content] = field(default_factory=dict)


def run_cached(
    function: Callable[[Argument], Outcome[bytes]],
    tasks: Sequence[Task[Argument]],
    output: OutputFolder,
    *,
    hidden: bool = False,
    **batch: Unpack[BatchOptions],
) -> list[Outcome[Path]]:
    """Return each task's outcome, in order. An exception fails that task alone.

    The files become results of `output`, or stay in its hidden folder if `hidden`.
    """
    cache = _Cache(output, hidden)
    pending, reasons = [], defaultdict(list)
    for task in tasks:
        if reason := cache.reuse(task):
            pending.append(task)
            reasons[reason].append(task.name)
    _announce(reasons, len(tasks) - len(pending))
    work = partial(_fingerprint_and_compute, function, _required_code(batch))
    with closing(iter_batch(work, pending, if_fatal=_fatal, **batch)) as results:
        for count, (index, (inputs, outcome)) in enumerate(results):
            if count == 0:
                output.remove_stale()  # An interrupted run must not leave old beside new.
            cache.store(pending[index], inputs, outcome)
    cache.prune(tasks)
    return [cache.stored[task.name] for task in tasks]


def run_uncached(
    function: Callable[[Argument], Outcome[bytes]],
    tasks: Sequence[Task[Argument]],
    **batch: Unpack[BatchOptions],
) -> list[Outcome[bytes]]:
    """Like `run_cached`, but hash no input and write nothing."""
    work = partial(_compute, function, _required_code(batch))
    results = dict(iter_batch(work, tasks, if_fatal=lambda _: _failure(WORKER_DIED), **batch))
    return [results[index] for index in range(len(tasks))]


def _required_code(batch: BatchOptions) -> str:
    """Only a cluster's workers can have another build."""
    return code_fingerprint() if batch.get("scheduler") else ""


def _compute(
    function: Callable[[Argument], Outcome[bytes]], code: str, task: Task[Argument]
) -> Outcome[bytes]:
    if code and code != code_fingerprint():
        raise WristsleepError(
            "A worker has another version of wristsleep than this process. "
            "Install the same one everywhere, and restart the workers."
        )
    try:
        return function(task.argument)
    except Exception as error:
        return _failure(explain(error))


def _fingerprint_and_compute(
    function: Callable[[Argument], Outcome[bytes]], code: str, task: Task[Argument]
) -> tuple[dict[str, Fingerprint], Outcome[bytes]]:
    """Fingerprint first, so that a change during the work shows next time."""
    return fingerprints(task.files), _compute(function, code, task)


def _fatal(_task: object) -> tuple[dict[str, Fingerprint], Outcome[bytes]]:
    return {}, _failure(WORKER_DIED)


def _failure(message: str) -> Outcome[bytes]:
    return Outcome([RecordingStatus(message=message)])


def _announce(reasons: Mapping[str, list[str]], reused: int) -> None:
    if reused:
        logger.info("Reusing %d (unchanged).", reused)
    for reason, names in reasons.items():
        logger.info("Computing %d (%s): %s", len(names), reason, first_few(names, _NAMES_SHOWN))


class _Cache:
    """One JSON entry per task, which says what its result was made from."""

    def __init__(self, output: OutputFolder, hidden: bool) -> None:
        self._output = output
        self._entries = output.state / "cache"
        self._entries.mkdir(exist_ok=True)
        self._prefix = f"{output.state.name}/results/" if hidden else ""
        self.stored: dict[str, Outcome[Path]] = {}

    def reuse(self, task: Task[Any]) -> str:
        """Keep the task's earlier result, or else return why it cannot be kept."""
        try:
            entry = json.loads(self._path(task).read_bytes())
            reason = self._damage(entry) or _change_of_method(task, entry)
            if reason or any(each["status"] == "failed" for each in entry["statuses"]):
                return reason or "failed last time"
            inputs = fingerprints(task.files, entry["inputs"])
            if changed := _differences(_contents(inputs), _contents(entry["inputs"])):
                return f"input changed: {changed}"
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return "new"  # Or its entry was cut short, which comes to the same.
        if inputs != entry["inputs"]:
            self._path(task).write_text(json.dumps(entry | {"inputs": inputs}))
        self._accept(task, entry)
        return ""

    def store(
        self, task: Task[Any], inputs: dict[str, Fingerprint], outcome: Outcome[bytes]
    ) -> None:
        """Put a new result in place."""
        for name, content in outcome.files.items():
            self._set_aside(name)
            self._output.path(self._prefix + name).write_bytes(content)
            self._output.publish(self._prefix + name)
        entry = {
            "version": __version__,
            "code": code_fingerprint(),
            "settings": plain(task.settings),
            "inputs": inputs,
            "files": {
                name: hashlib.sha256(data).hexdigest() for name, data in outcome.files.items()
            },
            "statuses": plain(outcome.statuses),
        }
        self._path(task).write_text(json.dumps(entry))
        self._accept(task, entry)

    def prune(self, tasks: Sequence[Task[Any]]) -> None:
        """Drop the entries of recordings that are no longer in the input."""
        gone = set(self._entries.iterdir()).difference(map(self._path, tasks))
        for path in gone:
            path.unlink()
        if gone:
            logger.info("Removing the results of %d no longer in the input.", len(gone))

    def _accept(self, task: Task[Any], entry: dict[str, Any]) -> None:
        files = {name: self._file(name) for name in entry["files"]}
        for name in files:
            self._output.keep(self._prefix + name)
        self.stored[task.name] = Outcome([RecordingStatus(**s) for s in entry["statuses"]], files)

    def _damage(self, entry: dict[str, Any]) -> str:
        for name, content in entry["files"].items():
            if not self._file(name).is_file():
                return "result missing"
            if digest(self._file(name)) != content:
                return "result damaged or edited"
        return ""

    def _set_aside(self, name: str) -> None:
        if moved := self._output.set_aside(self._prefix + name):
            logger.warning("%s was damaged or edited; it is kept as %s.", name, moved.name)

    def _file(self, name: str) -> Path:
        return self._output.folder / (self._prefix + name)

    def _path(self, task: Task[Any]) -> Path:
        key = hashlib.sha256(task.name.encode(errors="backslashreplace")).hexdigest()
        return self._entries / f"{key[:32]}.json"


def _change_of_method(task: Task[Any], entry: dict[str, Any]) -> str:
    if entry["version"] != __version__:
        return f"version changed: {entry['version']} to {__version__}"
    if entry["code"] != code_fingerprint():
        return "another build of this version"
    changed = _differences(_flat(plain(task.settings)), _flat(entry["settings"]))
    return f"settings changed: {changed}" if changed else ""


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Name each setting of a section as a configuration file does: `section.setting`."""
    flat: dict[str, Any] = {}
    for section, values in settings.items():
        if isinstance(values, dict):
            flat |= {f"{section}.{name}": value for name, value in values.items()}
        else:
            flat[section] = values
    return flat


def _contents(inputs: Mapping[str, Fingerprint]) -> dict[str, str]:
    return {name: fingerprint["content"] for name, fingerprint in inputs.items()}


def _differences(new: Mapping[str, Any], old: Mapping[str, Any]) -> str:
    names = sorted(name for name in {*new, *old} if new.get(name) != old.get(name))
    return ", ".join(names[:_NAMES_SHOWN])
