"""Compare any tracker's stages with a reference."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from wristsleep.core.errors import naming
from wristsleep.core.settings import Settings
from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.io.tables.reader import source_name
from wristsleep.pipeline.pairs import Source, read_one_table, read_two_sets
from wristsleep.pipeline.validation import Extras, Validation, file_names, write_validation
from wristsleep.validation.sample import choose_sample


def compare(
    epochs: Source,
    output: Path | str | None = None,
    settings: Settings | None = None,
    *,
    reference: Source | None = None,
    device: str | None = None,
    by: Sequence[str] = (),
    seed: int = 0,
    report: bool = True,
) -> Validation:
    """Compare any tracker's stages with a reference, and write the results to a folder.

    `epochs` is an epoch table with a `reference` column. With `reference`, each of the two is an
    epoch table, a hypnogram file or a folder of them, and recordings are paired by name.
    `device` chooses among several devices, and `by` names the covariates to give results for.
    """
    reading = (settings or Settings()).reading
    record = provenance(reading=reading, device=device, by=by, seed=seed)
    folder = output and OutputFolder(
        output, "compare", inputs=[epochs, reference], names=file_names(report), record=record
    )
    failed: list[str] = []
    with folder or nullcontext():
        if reference is None:
            recordings = read_one_table(epochs, reading)
            with naming(source_name(epochs)):
                sample = choose_sample(recordings, device)
        else:
            recordings, unpaired, failed = read_two_sets(epochs, reference, reading)
            sample = choose_sample(recordings, device, unpaired)
        extras = Extras(record=record)
        result = write_validation(sample, folder or None, extras, seed=seed, report=report, by=by)
    return replace(result, failed=failed)
