"""A simulated study as an epoch table."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice, product
from typing import Any

import numpy as np
import pandas as pd

from wristsleep.core.errors import UsageError, suggestion
from wristsleep.core.limits import MAX_SIMULATED_EPOCHS, MAX_SIMULATED_NIGHTS, check_duration
from wristsleep.core.stages import LABELS
from wristsleep.dynamics.architecture.covariates import Regressor, is_number
from wristsleep.dynamics.architecture.model import Model
from wristsleep.dynamics.architecture.simulation import simulate_stages


def simulate_table(
    model: Model,
    covariates: Mapping[str, Any],
    rng: np.random.Generator,
    nights: int,
    nights_per_subject: int,
    epochs: int,
) -> pd.DataFrame:
    """Return `recording,subject,time,stage` and the model's covariates.

    The nights take the combinations of the covariates' values in turn. Those of the first one
    given change fastest, so that it is the one that changes within a subject.
    """
    if min(nights, nights_per_subject, epochs - 1) < 1:
        raise UsageError("A simulation needs a night, a night per subject and two epochs at least.")
    if nights > MAX_SIMULATED_NIGHTS or nights * epochs > MAX_SIMULATED_EPOCHS:
        raise UsageError(
            f"{nights:,} nights of {epochs:,} epochs are over the limit of "
            f"{MAX_SIMULATED_NIGHTS:,} nights and {MAX_SIMULATED_EPOCHS:,} epochs. Simulate fewer."
        )
    check_duration("A simulated night", epochs * model.epoch_s)
    known = model.covariates
    for name in covariates.keys() - known:
        advice = suggestion(name, known) if known else "It has none."
        raise UsageError(f"The model has no covariate '{name}'. {advice}")
    slowest_first = list(dict.fromkeys([*covariates, *known]))[::-1]
    choices = [_choices(known[name], covariates.get(name)) for name in slowest_first]
    by_night = list(
        islice(cycle(dict(zip(slowest_first, c, strict=True)) for c in product(*choices)), nights)
    )
    subjects = np.arange(nights) // nights_per_subject
    stages = simulate_stages(model, subjects, by_night, epochs, rng)

    times = np.arange(epochs) * model.epoch_s
    columns = {
        "recording": _numbered("night", np.arange(nights)).repeat(epochs),
        "subject": _numbered("subject", subjects).repeat(epochs),
        "time": np.tile(times.astype(int) if model.epoch_s.is_integer() else times, nights),
        "stage": pd.Categorical.from_codes(stages.ravel(), LABELS).remove_unused_categories(),
    }
    values = {name: np.repeat([night[name] for night in by_night], epochs) for name in known}
    return pd.DataFrame(columns | values)


def _choices(regressor: Regressor, given: Any) -> Sequence[str | float]:
    values = [regressor.reference] if given is None else np.ravel(given).tolist()
    allowed = [str(v) in regressor.levels if regressor.levels else is_number(v) for v in values]
    if not (values and all(allowed)):
        wanted = f"one of {', '.join(regressor.levels)}" if regressor.levels else "a number"
        raise UsageError(f"The covariate '{regressor.column}' must be {wanted}, not {given}.")
    return list(map(str, values)) if regressor.levels else list(map(float, values))


def _numbered(prefix: str, numbers: np.ndarray) -> pd.Categorical:
    count = numbers.max() + 1
    names = [f"{prefix}{number + 1:0{len(str(count))}d}" for number in range(count)]
    return pd.Categorical.from_codes(numbers, names)
