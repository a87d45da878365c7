"""Train a model on a features folder."""

import logging
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from wristsleep.batch.machine import one_thread
from wristsleep.batch.runner import run_batch
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.core.stages import SCHEMES, Stage
from wristsleep.io.results.model_file import write_model
from wristsleep.io.results.outputs import output_file
from wristsleep.pipeline.scored_study import Folders, open_all, read_examples, survey
from wristsleep.staging.training import fit_model

logger = logging.getLogger(__name__)


def train(
    features: Folders,
    output: Path | str | None = None,
    settings: Settings | None = None,
    *,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Model:
    """Train on one or several folders that `extract` wrote, and write the model to a file."""
    settings = settings or Settings()
    stored = open_all(features)
    with output_file(output, "train") if output else nullcontext() as draft:
        surveyed = survey(stored, settings, jobs, scheduler)
        for entry, reason in surveyed.unused:
            logger.warning("%s is not used: %s.", entry.path.stem, reason)
        run = partial(run_batch, jobs=jobs, scheduler=scheduler, description="Training networks")
        with one_thread():
            model = fit_model(
                surveyed.sums, partial(read_examples, stored, settings), settings, seed, run
            )
        model = replace(model, fingerprints=surveyed.fingerprints)
        if draft:
            write_model(model, draft)
    for stage in SCHEMES[4]:
        if not model.stage_epochs[stage]:
            logger.warning("No epoch is %s, so the model will never give it.", Stage(stage).label)
    unused = {entry.path for entry, _ in surveyed.unused}
    logger.info(
        "Trained %s with %d inputs on %d epochs of %d recordings.",
        settings.model.classifier,
        len(model.inputs),
        sum(model.stage_epochs),
        len({entry.recording for entry in stored if entry.path not in unused}),
    )
    return model
