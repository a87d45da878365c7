"""Tables that set one result against another: devices, methods, and groups of nights."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.covariates import header_for
from wristsleep.core.errors import UsageError, suggestion
from wristsleep.validation import agreement
from wristsleep.validation.agreement import Matrices
from wristsleep.validation.bootstrap import Bootstrap, mean_and_sd
from wristsleep.validation.limits import paired_test
from wristsleep.validation.night_tables import (
    MOST_GROUPS,
    covariate_table,
    duration_measures,
    level_name,
)
from wristsleep.validation.sample import Pair, Sample

MOST_NUMERIC_LEVELS = 5
"""A number with more values than this is cut into thirds."""


def device_table(sample: Sample) -> pd.DataFrame:
    """Compare two devices on the nights that both recorded (Beattie 2017: left against right)."""
    shared: dict[tuple[str, str], list[tuple[Pair, Pair]]] = defaultdict(list)
    for first, second in sample.other_devices:
        shared[first.night.device, second.night.device].append((first, second))
    rows = []
    for devices, nights in sorted(shared.items()):
        sides = [Sample(sample.classes, pairs) for pairs in zip(*nights, strict=True)]
        kappas = [agreement.kappa(side.by_subject) for side in sides]
        row: dict[str, Any] = {"subjects": len(sides[0].subjects), "nights": len(nights)}
        for name, side, kappa in zip(("first", "second"), sides, kappas, strict=True):
            mean, sd = map(float, mean_and_sd(kappa))
            pooled = agreement.kappa(side.by_subject.sum(0))
            row |= {f"{name}_pooled": pooled, f"{name}_mean": mean, f"{name}_sd": sd}
        between = np.sum([_mutual(*night, sample.classes) for night in nights], axis=0)
        row |= paired_test(kappas[1] - kappas[0]) | {"kappa_between": agreement.kappa(between)}
        rows.append({"first": devices[0], "second": devices[1], **row})
    return pd.DataFrame(rows)


def method_table(
    sample: Sample, key: str, methods: Iterable[tuple[Any, Matrices]], bootstrap: Bootstrap
) -> pd.DataFrame:
    """Return each method's agreement, and its pooled kappa less that of the main result.

    A method is a name, which goes in the column `key`, and matrices for the sample's subjects.
    The difference is taken on the same resamples, and in the scheme that both support.
    """
    rows = []
    for name, matrices in methods:
        classes = min(matrices.shape[-1], sample.classes)
        both = np.stack([agreement.merged(each, classes) for each in (matrices, sample.by_subject)])
        difference = bootstrap.pooled(_kappa_difference, both.swapaxes(0, 1))
        row = {key: name, "classes": classes, **_agreement(both[0], bootstrap)}
        rows.append(row | _renamed(difference, "difference"))
    return pd.DataFrame(rows)


def for_same_subjects(
    sample: Sample, others: Mapping[Any, Sample]
) -> Iterator[tuple[Any, Matrices]]:
    """Yield each other sample's matrices for this one's subjects; empty where it lacks them."""
    for name, other in others.items():
        place = pd.Index(other.subjects).get_indexer(pd.Index(sample.subjects))
        yield name, np.where((place >= 0)[:, None, None], other.by_subject[place], 0)


def group_table(
    sample: Sample, nights: pd.DataFrame, names: Sequence[str], seed: int
) -> pd.DataFrame:
    """Return agreement and bias within the groups of each named covariate, or else of all."""
    covariates = covariate_table(sample)
    names = [header_for(name, covariates.columns) for name in names]
    if unknown := [name for name in names if name not in covariates]:
        hint = (
            suggestion(unknown[0], covariates.columns) if covariates.size else "The input has none."
        )
        raise UsageError(f"there is no covariate '{unknown[0]}'. {hint}")
    bias = pd.DataFrame(
        {
            f"{label.lower()}_bias_min": nights[f"{name}_estimate"] - nights[f"{name}_reference"]
            for label, name in duration_measures(sample.classes).items()
        }
    )
    rows = []
    for name in names or covariates:
        groups = _groups(covariates[name])
        if not (names or 1 < len(groups) <= MOST_GROUPS):
            continue
        for group, members in groups.items():
            part = Sample(sample.classes, [sample.pairs[member] for member in members])
            row = {"covariate": name, "group": group, "nights": len(members)}
            row |= _agreement(part.by_subject, Bootstrap.of(len(part.subjects), seed))
            rows.append(row | bias.iloc[members].groupby(part.subject).mean().mean().to_dict())
    return pd.DataFrame(rows)


def _groups(column: pd.Series) -> dict[str, Ints]:
    """Return the positions of the nights in each group, with numbers in rising order."""
    if not pd.api.types.is_numeric_dtype(column):
        levels = column.groupby(column.map(level_name))
        return {str(level): members.index.to_numpy() for level, members in levels}
    if column.nunique() > MOST_NUMERIC_LEVELS:
        # Ties stay in one third, so that each value belongs to one group.
        third = (column.rank(method="min") - 1) * 3 // column.count()
    else:
        third = column
    groups = {}
    for _, members in column.groupby(third, dropna=False):
        ends = dict.fromkeys(map(level_name, (members.min(), members.max())))
        groups[" to ".join(ends)] = members.index.to_numpy()
    return groups


def _agreement(matrices: Matrices, bootstrap: Bootstrap) -> dict[str, Any]:
    mean, sd = mean_and_sd(agreement.kappa(matrices))
    return {
        "subjects": int(matrices.any((1, 2)).sum()),
        "epochs": int(matrices.sum()),
        **_renamed(bootstrap.pooled(agreement.kappa, matrices), "kappa"),
        "kappa_mean": float(mean),
        "kappa_sd": float(sd),
        "accuracy": float(agreement.accuracy(matrices.sum(0))),
    }


def _renamed(pooled: dict[str, Floats], name: str) -> dict[str, float]:
    return {key.replace("pooled", name): float(value) for key, value in pooled.items()}


def _kappa_difference(pairs: Matrices) -> Floats:
    kappas = agreement.kappa(pairs)
    return kappas[..., 0] - kappas[..., 1]


def _mutual(first: Pair, second: Pair, classes: int) -> Ints:
    middles = first.estimate.time_s + first.estimate.epoch_s / 2
    return agreement.confusion(first.estimate.stages, second.estimate.at(middles), classes)
