"""Tables of epoch-by-epoch agreement: overall, by stage and by subject."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.core.stages import SCHEMES
from wristsleep.validation import agreement
from wristsleep.validation.agreement import Matrices
from wristsleep.validation.bootstrap import Bootstrap
from wristsleep.validation.sample import Sample

Keys = dict[str, list[Any]]
Statistic = Callable[[Matrices], Floats]

OVERALL: dict[str, Statistic] = {
    "kappa": agreement.kappa,
    "kappa_linear": agreement.weighted_kappa,
    "kappa_quadratic": partial(agreement.weighted_kappa, power=2),
    "accuracy": agreement.accuracy,
}
_SIGNED = ("kappa", "kappa_linear", "kappa_quadratic", "pabak", "prevalence_index")


def confusion_table(sample: Sample) -> pd.DataFrame:
    """Return the pooled counts (Beattie 2017, Table 3)."""
    table = pd.DataFrame(sample.by_subject.sum(0), columns=sample.labels)
    table.insert(0, "reference", sample.labels)
    return table


def overall_table(sample: Sample, bootstrap: Bootstrap) -> pd.DataFrame:
    """Return kappa, weighted kappa and accuracy in each scheme that the labels support."""
    parts = []
    for classes in range(sample.classes, 1, -1):
        matrices = agreement.merged(sample.by_subject, classes)
        keys: Keys = {"classes": [classes], "statistic": list(OVERALL)}
        parts.append(_estimates(keys, _overall, matrices, bootstrap))
    table = pd.concat(parts, ignore_index=True)
    # With two classes there is one kind of error, and so nothing to weigh.
    return table.query("classes > 2 or statistic in ('kappa', 'accuracy')").reset_index(drop=True)


def stage_table(sample: Sample, bootstrap: Bootstrap) -> pd.DataFrame:
    """Return each stage's statistics against the other stages, in each scheme."""
    parts = []
    for classes in range(sample.classes, 1, -1):
        matrices = agreement.merged(sample.by_subject, classes)
        keys: Keys = {
            "classes": [classes],
            "stage": [stage.label for stage in SCHEMES[classes]],
            "statistic": list(agreement.stage_statistics(matrices[0])),
        }
        parts.append(_estimates(keys, _per_stage, matrices, bootstrap))
    return pd.concat(parts, ignore_index=True)


def error_matrix_table(sample: Sample, bootstrap: Bootstrap) -> pd.DataFrame:
    """Return the share of each reference stage that went to each estimated one (Menghini 2021)."""
    keys = {"reference": sample.labels, "estimate": sample.labels}
    return _estimates(keys, agreement.row_shares, sample.by_subject, bootstrap)


def subject_table(sample: Sample) -> pd.DataFrame:
    """Return each subject's agreement, over all their nights."""
    matrices = sample.by_subject
    stages = agreement.stage_statistics(matrices)
    return pd.DataFrame(
        {
            "subject": sample.subjects,
            "nights": np.bincount(sample.subject),
            "epochs": matrices.sum((1, 2)),
            **{name: statistic(matrices) for name, statistic in OVERALL.items()},
            **{
                f"{label.lower()}_{name}": stages[name][:, place]
                for name in ("sensitivity", "specificity", "accuracy")
                for place, label in enumerate(sample.labels)
            },
        }
    )


def subject_matrix_table(sample: Sample) -> pd.DataFrame:
    """Return each subject's error matrix, as counts and as shares of the reference stage."""
    index = pd.MultiIndex.from_product([sample.subjects, sample.labels])
    counts = sample.by_subject.reshape(-1, sample.classes)
    table = pd.DataFrame(counts, index.set_names(["subject", "reference"]), sample.labels)
    table[[f"{label}_share" for label in sample.labels]] = agreement.row_shares(counts)
    return table.reset_index()


def _overall(matrices: Matrices) -> Floats:
    return np.stack([statistic(matrices) for statistic in OVERALL.values()], -1)


def _per_stage(matrices: Matrices) -> Floats:
    return np.stack(list(agreement.stage_statistics(matrices).values()), -1)


def _estimates(
    keys: Keys, statistic: Statistic, matrices: Matrices, bootstrap: Bootstrap
) -> pd.DataFrame:
    """Return a row per combination of keys, pooled over epochs and averaged over subjects."""
    columns = bootstrap.pooled(statistic, matrices) | bootstrap.averaged(statistic(matrices))
    table = pd.DataFrame(product(*keys.values()), columns=list(keys))
    table = table.assign(**{name: values.ravel() for name, values in columns.items()})
    shares = ~table["statistic"].isin(_SIGNED) if "statistic" in keys else slice(None)
    lows = ["pooled_low", "mean_low"]
    table.loc[shares, lows] = table.loc[shares, lows].clip(lower=0)
    return table
