"""Run the whole pipeline on a small synthetic study."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from wristsleep.core.errors import UsageError
from wristsleep.core.settings import Settings
from wristsleep.io.results.outputs import MARKER, OutputFolder, provenance
from wristsleep.io.results.serialisation import json_text
from wristsleep.pipeline.arguments import CommonOptions, public, settings_with
from wristsleep.pipeline.evaluate import Evaluation, evaluate
from wristsleep.pipeline.extract import extract
from wristsleep.pipeline.simulate import simulate
from wristsleep.pipeline.stage import stage
from wristsleep.pipeline.train import train

logger = logging.getLogger(__name__)

_SYNTHETIC = (
    "This score is on synthetic data. It shows that the pipeline works, "
    "and says nothing about accuracy on real people."
)

_SUBJECTS = 4
_HOURS = 4.0


@public
def demo(
    output: Path | str,
    settings: Settings | None = None,
    *,
    seed: int = 0,
    jobs: int | None = None,
    **options: Unpack[CommonOptions],
) -> Evaluation:
    """Simulate a small study, then extract, train, evaluate and stage.

    Parameters
    ----------
    output : path
        A new folder. It gets `study`, `features`, `model`, `evaluation` and `staged`.
    settings : Settings, optional
        What differs from the defaults.
    seed : int
        The random seed.
    jobs : int, optional
        The most worker processes to use. By default, all cores.
    **options
        `config` and `quiet`.

    Returns
    -------
    Evaluation
        As `evaluate` returns it.

    Examples
    --------
    >>> wristsleep.demo("demo").nights["subject"].nunique()
    4
    """
    settings = settings_with(settings, options)
    study, features, model = (Path(output) / name for name in ("study", "features", "model"))
    evaluated, staged = Path(output) / "evaluation", Path(output) / "staged"
    _refuse_real_work(Path(output), (study, features, model, evaluated, staged))
    with OutputFolder(output, "demo") as folder:
        (folder.state / "demo.json").write_text(json_text(provenance(seed=seed)))
        _step(f"simulate -o {study} --subjects {_SUBJECTS} --hours {_HOURS:g} --seed {seed}")
        simulate(study, _SUBJECTS, _HOURS, seed, jobs=jobs)
        _step(f"extract {study} -o {features}")
        extract(study, features, settings, jobs=jobs)
        _step(f"train {features} -o {model}")
        train(features, model, settings, seed=seed, jobs=jobs)
        _step(f"evaluate {features} -o {evaluated}")
        result = evaluate(features, evaluated, settings, notes=[_SYNTHETIC], seed=seed, jobs=jobs)
        _step(f"stage {study / 'night01'} -o {staged} --model {model}")
        stage(study / "night01", staged, settings, model=model, jobs=jobs)
    return result


def _step(command: str) -> None:
    logger.info("$ wristsleep %s", command)


def _refuse_real_work(output: Path, places: Iterable[Path]) -> None:
    """Synthetic results must not replace real ones that happen to have the same names."""
    earlier_demo = any(output.glob(f"{MARKER}*/demo.json"))
    for place in places:
        if place.exists() and not earlier_demo:
            raise UsageError(f"{place} exists and is not from a demo. Choose a new folder.")
