"""Finding the validation of the model that predicted a table's stages."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from wristsleep.core.errors import WristsleepError
from wristsleep.core.fidelity import Fidelity
from wristsleep.core.model import Model
from wristsleep.io.tables.columns import plain_name
from wristsleep.measures.sleep import MEASURES

Validations = Mapping[str, Mapping[str, Mapping[str, float | None]]]
"""By stager and measure: `slope`, `correlation` and `subjects`."""

_OF_STAGES = {
    plain_name(spelt): name
    for name in set(MEASURES) - {"tib_min", "unscored_min"}
    for spelt in (name, name.removesuffix("_min"))
}
"""The measures that rest on the stages, by the names under which a table finds them."""
_MOST_UNKNOWN = 0.1
"""The share of the nights that may come from a stager with no validation."""


def fidelities(
    stagers: Iterable[str],
    measures: Iterable[str],
    source: object = None,
    model: Model | Path | str | None = None,
) -> dict[str, Fidelity]:
    """Return how well each measure that rests on predicted stages follows PSG's.

    `stagers` has the cell of that column for each night: empty for a scored one. The validation is
    sought in `model`, in the `run.json` beside the file `source`, and in the bundled model.
    """
    nights = Counter(filter(None, stagers))
    needed = {name: own for name in measures if (own := _OF_STAGES.get(plain_name(name)))}
    if not nights or not needed:
        return {}
    known = dict(_beside(source))
    if model is not None or any(":" in name for name in nights.keys() - known.keys()):
        known |= _of_model(model)
    return {name: _averaged(nights, known, measure) for name, measure in needed.items()}


def _beside(source: object) -> Validations:
    if (
        not isinstance(source, str | Path)
        or not (run := Path(source).parent / "run.json").is_file()
    ):
        return {}
    try:
        stagers = json.loads(run.read_text("utf-8-sig")).get("stagers", {})
        return {
            stager: {name: _figures(row) for name, row in measures.items()}
            for stager, measures in stagers.items()
        }
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise WristsleepError(
            f"{run} is damaged ({error}). Run `wristsleep stage` again, or remove that file."
        ) from None


def _figures(row: Mapping[str, float | None]) -> dict[str, float]:
    values = {key: row[key] for key in ("slope", "correlation", "subjects")}
    return {key: math.nan if value is None else float(value) for key, value in values.items()}


def _of_model(source: Model | Path | str | None) -> Validations:
    from wristsleep.io.results.model_file import load_model, model_digest
    from wristsleep.staging.intervals import stagers

    model = load_model(source)
    return stagers(model.errors, model_digest(model))


def _averaged(nights: Mapping[str, int], known: Validations, measure: str) -> Fidelity:
    """Weigh the stagers by their nights."""
    validated = [stager for stager in nights if measure in known.get(stager, {})]
    weights = [nights[stager] for stager in validated]
    if sum(weights) < (1 - _MOST_UNKNOWN) * sum(nights.values()):
        return Fidelity()
    figures = [list(_figures(known[stager][measure]).values()) for stager in validated]
    return Fidelity(*map(float, np.average(figures, axis=0, weights=weights)))
