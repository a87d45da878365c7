"""Which model to use: a base model as it is, adapted, or one trained from nothing."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.validation import agreement
from wristsleep.validation.bootstrap import Bootstrap, mean_and_sd
from wristsleep.validation.night_tables import night_table
from wristsleep.validation.sample import Sample

BUNDLED, BASE, ADAPTED, FROM_NOTHING = "bundled", "base", "adapted", "from nothing"


@dataclass(frozen=True, eq=False)
class SideBySide:
    """The models' held-out agreement on the same subjects, and the advice that follows."""

    table: pd.DataFrame
    advice: str

    @property
    def recommended(self) -> str:
        """The name of the model to use."""
        return str(self.table["model"][self.table["recommended"]].item())

    @property
    def caveat(self) -> str:
        """Why the advice is not the model of the highest kappa; empty if it is."""
        kappas = self.table.set_index("model")["kappa"].round(2)
        if not kappas.max() > kappas[self.recommended]:
            return ""
        usually = ", and adapting usually helps" if self.recommended == ADAPTED else ""
        return (
            f"'{kappas.idxmax()}' has the higher pooled kappa, but person by person it is not "
            f"clearly better{usually}."
        )


def alternatives_table(samples: Mapping[str, Sample], seed: int) -> pd.DataFrame:
    """Return each model's agreement in the subjects and the classes that all of them have.

    The adapted model is recommended, unless another's kappa by subject is higher by more than one
    standard error of the difference: a few people can rank the models only roughly.
    """
    subjects = set.intersection(*(set(sample.subjects) for sample in samples.values()))
    if len(subjects) < 2:
        return pd.DataFrame()
    classes = min(sample.classes for sample in samples.values())
    bootstrap = Bootstrap.of(len(subjects), seed)
    rows, kappas = [], {}
    for name, whole in samples.items():
        sample = Sample(classes, [pair for pair in whole.pairs if pair.night.subject in subjects])
        kappas[name] = np.nan_to_num(agreement.kappa(sample.by_subject))
        pooled = bootstrap.pooled(agreement.kappa, sample.by_subject)
        nights = night_table(sample)
        errors = (nights["tst_min_estimate"] - nights["tst_min_reference"]).abs()
        rows.append(
            {
                "model": name,
                "subjects": len(subjects),
                "classes": classes,
                "epochs": int(sample.by_night.sum()),
                **{key.replace("pooled", "kappa"): float(value) for key, value in pooled.items()},
                "kappa_mean": float(kappas[name].mean()),
                "tst_error_min": errors.groupby(nights["subject"]).mean().mean(),
            }
        )
    table = pd.DataFrame(rows)
    return table.assign(recommended=table["model"] == _choice(kappas))


def _choice(kappas: Mapping[str, Floats]) -> str:
    usual = ADAPTED if ADAPTED in kappas else next(iter(kappas))

    def clearly_better(name: str) -> bool:
        gain, sd = mean_and_sd(kappas[name] - kappas[usual])
        return bool(gain > sd / np.sqrt(len(kappas[name])))

    return max(filter(clearly_better, kappas), key=lambda name: kappas[name].mean(), default=usual)
