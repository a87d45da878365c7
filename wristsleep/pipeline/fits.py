"""What the statistical analyses share: their output folder, `fit.json` and their tables."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.limits import MAX_REPLICATES
from wristsleep.dynamics.terms import Term
from wristsleep.io.results.outputs import OutputFolder, provenance

if TYPE_CHECKING:
    from wristsleep.report.page import Page

FORMAT_VERSION = 1


class Analysis(Protocol):
    """The result of a statistical command."""

    def summary(self) -> Mapping[str, object]:
        """Return the keys of its JSON file."""

    def tables(self) -> Mapping[str, pd.DataFrame]:
        """Return its tables, by the names of their files without `.csv`."""

    def page(self) -> "Page":
        """Return its report. Import `report` here, since that loads matplotlib."""


@contextmanager
def write_analysis(
    output: Path | str | None,
    command: str,
    *,
    inputs: Iterable[object],
    tables: Iterable[str],
    report: bool,
    summary: str = "fit.json",
) -> Iterator[Callable[[Analysis, Mapping[str, object]], None]]:
    """Yield `write(result, settings)`, having refused an output that clashes before the work.

    `tables` names those that the result may have; an empty one gets no file. Without an `output`,
    nothing is written.
    """
    if output is None:
        yield lambda _result, _settings: None
        return
    names = [summary, *(f"{name}.csv" for name in tables), *(["report.html"] if report else [])]
    with OutputFolder(output, command, inputs=inputs, names=names) as folder:

        def write(result: Analysis, settings: Mapping[str, object]) -> None:
            record = provenance(FORMAT_VERSION, **settings)
            kind = {"analysis": command.removesuffix(" fit")} if summary == "fit.json" else {}
            folder.json(summary, {**kind, **result.summary(), **record})
            for name, table in result.tables().items():
                if len(table):
                    folder.csv(f"{name}.csv", table)
            if report:
                from wristsleep.report.page import write_report

                write_report(result.page(), folder)

        yield write


def check_replicates(replicates: int) -> None:
    """Refuse a number of simulated studies that gives no band, or is over the limit."""
    if not 2 <= replicates <= MAX_REPLICATES:
        raise UsageError(f"Replicates must be from 2 to {MAX_REPLICATES:,}, not {replicates:,}.")


def fit_file(path: Path | str) -> Path:
    """Return the `fit.json` of a fit given by its folder or by that file."""
    return Path(path, "fit.json") if Path(path).is_dir() else Path(path)


@contextmanager
def stored_fit(path: Path | str, analysis: str) -> Iterator[dict[str, Any]]:
    """Yield the contents of a `fit.json`. Failing to make sense of them is reported as damage."""
    file = fit_file(path)
    advice = f"Give the output folder of `wristsleep {analysis} fit`."
    if not file.is_file():
        raise WristsleepError(f"{file} does not exist. {advice}")
    try:
        stored = json.loads(file.read_text("utf-8-sig"))
        if stored["analysis"] != analysis:
            raise WristsleepError(f"{file} is a fit of `{stored['analysis']}`. {advice}")
        if stored["format_version"] > FORMAT_VERSION:
            raise WristsleepError(f"{file} is from a newer wristsleep. Upgrade, or fit again.")
        yield stored
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise WristsleepError(f"{file} is damaged or is not a fit ({error}). {advice}") from None


def term_values(term: Term) -> dict[str, object]:
    """Return a covariate's term as `fit.json` holds it."""
    return {
        "column": term.column,
        "centre": term.centre,
        "level": term.level,
        "levels": term.levels,
    }


def term_from(plain: Mapping[str, Any]) -> Term:
    """Undo `term_values`."""
    return Term(plain["column"], float(plain["centre"]), plain["level"], tuple(plain["levels"]))
