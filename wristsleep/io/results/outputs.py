"""Write results: atomically, one run at a time, and never over a file that is not wristsleep's."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock, Timeout

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.version import __version__
from wristsleep.io.results.ledger import Ledger, digest
from wristsleep.io.results.serialisation import guarded_table, json_text, plain

if TYPE_CHECKING:
    import pandas as pd

MARKER = ".wristsleep"
"""The hidden entry of a folder that holds results, and so is not a recording."""


_LOCK_WAIT_S = 0.5
"""Long enough for the workers of a killed run to end."""
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def provenance(format_version: int = 1, **settings: Any) -> dict[str, Any]:
    """Return what every stored result records; settings may be sections or plain values."""
    return {
        "format_version": format_version,
        "wristsleep_version": __version__,
        "settings": plain(settings),
    }


def write_csv(path: Path, table: "pd.DataFrame | Iterable[pd.DataFrame]", **options: Any) -> None:
    """Write a table, or its parts in turn, to a draft. Options go to `DataFrame.to_csv`."""
    import pandas as pd

    for number, part in enumerate([table] if isinstance(table, pd.DataFrame) else table):
        guarded_table(part).to_csv(
            path,
            mode="a" if number else "w",
            header=not number,
            index=False,
            lineterminator="\n",
            **options,
        )


class OutputFolder:
    """The results of one command, as a context manager.

    Files are drafted out of sight, and put in place when the block ends without an error. Files
    that an earlier run of the command wrote, and this run did not, are then removed.

    `inputs` are protected; whatever among them is not a path (a DataFrame, None) is ignored.
    `names` are checked on entry, so that a clash is found before the work and not after it.
    `record` is a `provenance`, kept in the hidden folder for files that cannot hold their own.
    """

    def __init__(
        self,
        folder: Path | str,
        command: str,
        *,
        inputs: Iterable[object] = (),
        names: Iterable[str] = (),
        record: dict[str, Any] | None = None,
    ) -> None:
        self.folder = Path(folder)
        self._command = command
        self._inputs = {Path(path).resolve() for path in inputs if isinstance(path, str | Path)}
        self._names = tuple(names)
        self._record = record
        self._drafted: set[str] = set()
        self._written: set[str] = set()
        self._kept: set[str] = set()

    def __enter__(self) -> Self:
        self.state = self._state_folder()
        self._drafts = self.state / "drafts"
        if not self.state.exists():  # A refusal should leave no trace among the user's files.
            self._read_ledger()
        with ExitStack() as stack, self._explained():
            self.state.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(self.state / "lock", timeout=_LOCK_WAIT_S))
            except Timeout:
                raise WristsleepError(
                    f"{self.folder}: another wristsleep run is writing here. "
                    "Wait for it to end, or choose another output."
                ) from None
            shutil.rmtree(self._drafts, ignore_errors=True)  # Left by a run that was killed.
            self._drafts.mkdir()
            stack.callback(shutil.rmtree, self._drafts, ignore_errors=True)
            self._read_ledger()
            self._release = stack.pop_all()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        with self._release, self._explained():
            if error is None:
                self._finish()
            elif isinstance(error, OSError):
                raise error

    def path(self, name: str) -> Path:
        """Return where to write the file that will get this name, which may have folders in it."""
        self.check(name)
        self._drafted.add(name)
        draft = self._drafts / name
        draft.parent.mkdir(parents=True, exist_ok=True)
        return draft

    def csv(
        self, name: str, table: "pd.DataFrame | Iterable[pd.DataFrame]", **options: Any
    ) -> None:
        """Write a table without its index; text that looks like a formula stays text."""
        write_csv(self.path(name), table, **options)

    def json(self, name: str, value: Any) -> None:
        """Write JSON, with null for NaN."""
        self.text(name, json_text(value))

    def text(self, name: str, text: str) -> None:
        """Write UTF-8 text."""
        self.path(name).write_text(text, "utf-8")

    def check(self, name: str) -> None:
        """Refuse a name that belongs to an input, to the user or to another command."""
        target = self.folder / name
        if not os.path.lexists(target):
            return
        writer = self._ledger.commands.get(name)
        if target.resolve() in self._inputs:
            reason = "is an input of this run"
        elif writer is None:
            reason = "exists, and is not an earlier result of this command"
        elif writer != self._command:
            reason = f"is a result of `wristsleep {writer}`"
        elif not self._ledger.knows(name, target):
            reason = "has been changed since wristsleep wrote it"
        else:
            return
        raise UsageError(
            f"{target} {reason}, so it will not be overwritten. "
            "Choose another output, or move that file."
        )

    def publish(self, name: str) -> None:
        """Put a drafted file in place now, so that it outlasts an interruption."""
        draft, target = self._drafts / name, self.folder / name
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        self._ledger.add(name, self._command, digest(draft))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
        self._drafted.remove(name)
        self._written.add(name)

    def keep(self, name: str) -> None:
        """Count a file of an earlier run among the results of this one."""
        self._kept.add(name)

    def remove_stale(self) -> None:
        """Remove the command's earlier files, except those that this run wrote or kept."""
        earlier = {name for name, by in self._ledger.commands.items() if by == self._command}
        for name in earlier - self._written - self._kept:
            target = self.folder / name
            if self._ledger.knows(name, target) and target.resolve() not in self._inputs:
                target.unlink()
                with suppress(OSError):  # The folders that still hold something stay.
                    for parent in Path(name).parents[:-1]:
                        (self.folder / parent).rmdir()
            if not target.exists():
                self._ledger.forget(name)

    def set_aside(self, name: str) -> Path | None:
        """Rename a file of this command that was since damaged or edited; return its new path."""
        target = self.folder / name
        ours = self._ledger.commands.get(name) == self._command
        if not (ours and target.is_file()) or self._ledger.knows(name, target):
            return None
        return target.rename(target.with_name(f"{target.name}.changed-{digest(target)[:8]}"))

    def _read_ledger(self) -> None:
        self._ledger = Ledger(self.state / "ledger.jsonl")
        for name in self._names:
            self.check(name)

    def _state_folder(self) -> Path:
        if self.folder.exists() and not self.folder.is_dir():
            raise UsageError(f"{self.folder} is a file, and the output must be a folder.")
        occupied = any(self.folder.glob("[!.]*")) and not (self.folder / MARKER).exists()
        place = self.folder.resolve()
        if place in self._inputs or (occupied and self._inputs.intersection(place.parents)):
            raise UsageError(
                f"{self.folder} holds the input, which is never changed. "
                "Choose a new folder for the output."
            )
        # The marker would hide a folder that also holds a recording from later runs.
        return self.folder / (f"{MARKER}-guest" if occupied else MARKER)

    def _finish(self) -> None:
        names = sorted(self._drafted)
        for name in names:
            self.check(name)
        if self._record is not None:
            (self.state / f"{self._command}.json").write_text(json_text(self._record))
        for name in names:
            self.publish(name)
        self.remove_stale()
        self._ledger.compact(self._written)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            raise WristsleepError(
                f"{self.folder}: cannot write the results: {os.strerror(error.errno)}. "
                "Make room and run the command again."
            ) from None


class _SingleFile(OutputFolder):
    """One file in a folder that is the user's, with a hidden folder of its own beside it."""

    def _state_folder(self) -> Path:
        (name,) = self._names
        if (self.folder / name).is_dir():
            raise UsageError(f"{self.folder / name} is a folder, and the output must be a file.")
        return self.folder / f".{name}{MARKER}"


@contextmanager
def output_file(
    path: Path | str,
    command: str,
    *,
    inputs: Iterable[object] = (),
    record: dict[str, Any] | None = None,
) -> Iterator[Path]:
    """Yield a draft to write, which becomes `path` under the rules of `OutputFolder`."""
    target = Path(path)
    with _SingleFile(
        target.parent, command, inputs=inputs, names=[target.name], record=record
    ) as output:
        yield output.path(target.name)
