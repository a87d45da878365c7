"""The record of which files wristsleep wrote, so that it never replaces any other."""

import contextlib
import hashlib
import json
from pathlib import Path


def digest(path: Path) -> str:
    """Return a fingerprint of the file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Ledger:
    """For each name in a folder, the command that wrote it and the contents that it was given.

    An entry is appended before its file appears. Wherever a run is killed, the file in place,
    old or new, is therefore still known.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.commands: dict[str, str] = {}
        self._digests: dict[str, list[str]] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with contextlib.suppress(ValueError, TypeError):  # A full disk can cut a line short.
                self._note(*json.loads(line))

    def knows(self, name: str, file: Path) -> bool:
        """Tell whether the file is, byte for byte, one that wristsleep wrote under that name."""
        return name in self._digests and file.is_file() and digest(file) in self._digests[name]

    def add(self, name: str, command: str, content: str) -> None:
        """Record a file that is about to be put in place."""
        with self._path.open("a") as file:
            file.write("\n" + json.dumps([name, command, content]))
        self._note(name, command, content)

    def forget(self, name: str) -> None:
        """Give up a name; `compact` makes that last."""
        self.commands.pop(name, None)
        self._digests.pop(name, None)

    def compact(self, written: set[str]) -> None:
        """Drop the earlier contents of the files that this run has replaced."""
        draft = self._path.with_suffix(".new")
        lines = (
            json.dumps([name, self.commands[name], content])
            for name, contents in sorted(self._digests.items())
            for content in (contents[-1:] if name in written else contents)
        )
        draft.write_text("\n".join(lines))
        draft.replace(self._path)

    def _note(self, name: str, command: str, content: str) -> None:
        self.commands[name] = command
        self._digests.setdefault(name, []).append(content)
