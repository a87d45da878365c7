"""Set a base model, its adaptation and a model from nothing side by side, and advise on them."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from wristsleep.core.errors import WristsleepError
from wristsleep.core.model import Model
from wristsleep.io.results.model_file import load_model, model_digest
from wristsleep.pipeline.adapting import Adapter
from wristsleep.pipeline.held_out import HeldOut, cross_validate, seen_subjects
from wristsleep.pipeline.scored_study import ScoredStudy
from wristsleep.validation.alternatives import (
    ADAPTED,
    BASE,
    BUNDLED,
    FROM_NOTHING,
    SideBySide,
    alternatives_table,
)

MOST_SUBJECTS = 40
"""The models are compared on a sample of this many."""
MOST_FOLDS = 10


@dataclass(frozen=True, eq=False)
class BaseModel:
    """A model to adapt, and the subjects of a study on whom it would flatter itself."""

    model: Model
    bundled: bool
    argument: str
    """What to write after `--from`."""
    seen: Collection[str]

    @classmethod
    def of(cls, study: ScoredStudy, named: Model | Path | str | None) -> "BaseModel":
        """Load the named model, or the bundled one, and find its training subjects in the study."""
        model = load_model(named)
        bundled = named is None or model_digest(model) == model_digest(load_model(None))
        argument = "bundled" if bundled else "MODEL" if isinstance(named, Model) else str(named)
        people = {study.people.get(subject) for subject in seen_subjects(study, model)}
        seen = {subject for subject, person in study.people.items() if person in people}
        return cls(model, bundled, argument, seen)

    @property
    def name(self) -> str:
        """Its row in the table of alternatives."""
        return BUNDLED if self.bundled else BASE

    def unseen(self, study: ScoredStudy) -> set[str]:
        """Return the scored subjects that it was not trained on."""
        return study.people.keys() - self.seen


def side_by_side(
    study: ScoredStudy,
    base: BaseModel,
    *,
    adapter: Adapter | None = None,
    adapted: HeldOut | None = None,
    from_nothing: HeldOut | None = None,
    device: str | None = None,
) -> SideBySide:
    """Compare the three on subjects that none has seen. What is already known is not run again."""
    unseen = base.unseen(study)
    subjects = study.sample(unseen, MOST_SUBJECTS)
    about_seen = (
        f"The {base.name} model was trained on {len(base.seen)} of these {len(study.people)} "
        "subjects"
    )
    if len({study.people[subject] for subject in subjects}) < 2:
        reason = f"{about_seen}, so it cannot be compared fairly here." if base.seen else ""
        return SideBySide(pd.DataFrame(), reason)
    folds = study.few_folds(subjects, MOST_FOLDS)
    on_sample = adapter is None and len(subjects) < len(unseen)
    ready = adapter or Adapter.of(study, base.model, subjects)
    runs: dict[str, Callable[[], HeldOut]] = {
        base.name: lambda: ready.unadapted(subjects),
        ADAPTED: lambda: adapted or ready.cross_validate(folds, subjects),
        FROM_NOTHING: lambda: from_nothing or cross_validate(study, folds, subjects),
    }
    samples = {}
    for name, run in runs.items():
        with suppress(WristsleepError):  # Such as a model that needs a signal which is not here.
            samples[name] = run().of(subjects).sample(device)
    table = alternatives_table(samples, study.seed) if len(samples) > 1 else pd.DataFrame()
    if table.empty:
        return SideBySide(table, "The other models cannot stage these recordings.")
    result = SideBySide(table, "")
    advice = [
        {
            BUNDLED: "Use the bundled model as it is: `stage` needs no --model.",
            BASE: f"Use the base model as it is: `stage --model {base.argument}`.",
            ADAPTED: f"Use the adapted model: `train --from {base.argument}`.",
            FROM_NOTHING: "Use the model trained from nothing: `train` without --from.",
        }[result.recommended]
    ]
    if result.caveat:
        advice.append(result.caveat)
    if base.seen:
        advice.append(f"{about_seen}, who are left out of this comparison.")
    if len(subjects) < len(unseen):
        alone = ", and the adapted model learned from these alone" if on_sample else ""
        advice.append(f"The comparison is on {len(subjects)} subjects drawn at random{alone}.")
    return replace(result, advice=" ".join(advice))
