"""What the statistical analyses share: their output folder, `fit.json` and their tables."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import pandas as pd

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.limits import MAX_REPLICATES
from wristsleep.dynamics.estimation import Parameter
from wristsleep.io.results.outputs import OutputFolder, provenance

FORMAT_VERSION = 1
_WRITTEN_ELSEWHERE = ("parameters", "rows")


def analysis_folder(
    output: Path | str | None, command: str, inputs: Iterable[object], report: bool
) -> AbstractContextManager[OutputFolder | None]:
    """Open the folder, if one is wanted, so that a clash is found before the work."""
    if output is None:
        return nullcontext()
    names = ["check.json"] if command.endswith("check") else ["fit.json", "parameters.csv"]
    return OutputFolder(output, command, inputs=inputs, names=[*names, *["report.html"] * report])


def check_replicates(replicates: int) -> None:
    """Refuse a number of simulated studies that gives no band, or is over the limit."""
    if not 2 <= replicates <= MAX_REPLICATES:
        raise UsageError(f"Replicates must be from 2 to {MAX_REPLICATES:,}, not {replicates:,}.")


def headline(result: Any) -> dict[str, Any]:
    """Return the fields that a result prints, which leave out its tables."""
    return {each.name: getattr(result, each.name) for each in fields(result) if each.repr}


def write_tables(result: Any, folder: OutputFolder) -> None:
    """Write each of a result's tables that has rows as `<field>.csv`."""
    for name, value in vars(result).items():
        if isinstance(value, pd.DataFrame) and len(value) and name not in _WRITTEN_ELSEWHERE:
            folder.csv(f"{name}.csv", value)


def parameter_table(parameters: Iterable[Parameter]) -> pd.DataFrame:
    """Return the rows of `parameters.csv`."""
    columns = [field.name for field in fields(Parameter)]
    return pd.DataFrame([astuple(parameter) for parameter in parameters], columns=columns)


def write_fit(
    folder: OutputFolder,
    analysis: str,
    summary: Mapping[str, Any],
    parameters: pd.DataFrame,
    **settings: Any,
) -> None:
    """Write both files. `summary` holds `minus2loglik`, `converged` and the model's own figures."""
    record = provenance(FORMAT_VERSION, **settings)
    folder.json("fit.json", {"analysis": analysis, **summary, **record})
    folder.csv("parameters.csv", parameters)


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
