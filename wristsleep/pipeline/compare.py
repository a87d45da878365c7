"""Compare any tracker's stages with a reference."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from wristsleep.core.errors import naming
from wristsleep.core.settings import Settings
from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.pipeline.arguments import ReadingOptions, public, settings_with
from wristsleep.pipeline.pairs import Stagings, name_of, read_one_table, read_two_sets
from wristsleep.pipeline.validation import Extras, Validation, file_names, write_validation
from wristsleep.validation.sample import choose_sample


@public
def compare(
    epochs: Stagings,
    output: Path | str | None = None,
    settings: Settings | None = None,
    *,
    reference: Stagings | None = None,
    device: str | None = None,
    by: Sequence[str] = (),
    seed: int = 0,
    report: bool = True,
    **options: Unpack[ReadingOptions],
) -> Validation:
    """Compare any tracker's stages with a reference, epoch by epoch and night by night.

    Parameters
    ----------
    epochs
        An epoch table with a `reference` column, or `Night` objects that have a reference. With
        `reference`, any epoch table, hypnogram file or folder of them.
    output
        The folder for `metrics.json`, the tables and the report. Without it nothing is written.
    settings
        The settings, of which `reading` applies.
    reference
        The reference stages, where `epochs` has none. Recordings are paired by name.
    device
        The device to report on. By default it is the first by name.
    by
        The covariates to give results for.
    seed
        The seed of the bootstrap.
    report
        Whether to write `report.html`.
    **options
        `config`, `quiet`, and the reading options, such as `timezone` and `stage_scheme`.

    Returns
    -------
    Validation
        `metrics`, `tables` and `summary`, with `plot()`.

    Examples
    --------
    >>> import pandas as pd
    >>> psg = ["W"] * 20 + ["N2"] * 60 + ["N3"] * 10 + ["REM"] * 10
    >>> epochs = pd.DataFrame({"recording": "a", "time": range(0, 3000, 30), "reference": psg})
    >>> epochs["stage"] = ["W"] * 10 + ["N2"] * 10 + psg[20:]
    >>> float(wristsleep.compare(epochs).metrics["accuracy"])
    0.9
    """
    reading = settings_with(settings, options).reading
    record = provenance(reading=reading, device=device, by=by, seed=seed)
    folder = output and OutputFolder(
        output, "compare", inputs=[epochs, reference], names=file_names(report), record=record
    )
    failed: list[str] = []
    with folder or nullcontext():
        if reference is None:
            recordings = read_one_table(epochs, reading)
            with naming(name_of(epochs)):
                sample = choose_sample(recordings, device)
        else:
            recordings, unpaired, failed = read_two_sets(epochs, reference, reading)
            sample = choose_sample(recordings, device, unpaired)
        extras = Extras(record=record)
        result = write_validation(sample, folder or None, extras, seed=seed, report=report, by=by)
    return replace(result, failed=failed)
