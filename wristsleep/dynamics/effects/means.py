"""The plain means of each subject and each arm, which stand beside the effects."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.core.trial import CLOCK_MEASURES
from wristsleep.dynamics.effects.clock_times import DAY_MIN
from wristsleep.dynamics.effects.design import MOST_ARMS, TrialDesign, group_means


def subject_means(trial: TrialDesign, values: Mapping[str, Floats]) -> pd.DataFrame:
    """Return a row for each subject and arm, with the mean of each measure and of its baseline."""
    cells, first = np.unique(trial.cell[trial.treated], return_index=True)
    first = np.flatnonzero(trial.treated)[first]
    columns: dict[str, object] = {
        "subject": np.array(trial.subjects, object)[trial.subject[first]],
        "arm": np.array(trial.arms, object)[trial.arm[first]],
        "nights": np.bincount(trial.cell[trial.treated])[cells],
    }
    for name, own in values.items():
        columns[name] = group_means(own, trial.cell, trial.treated & np.isfinite(own))[cells]
        if trial.columns.baseline:
            columns[f"{name}_baseline"] = trial.baselines(own)[first, -1]
    return pd.DataFrame(columns)


def arm_means(trial: TrialDesign, means: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """Return each measure's mean and SD by arm. A dose of many values is one group."""
    few = len(trial.arms) <= MOST_ARMS
    arm = pd.Categorical(means["arm"], trial.arms) if few else np.full(len(means), "all")
    groups = means[list(measures)].groupby(pd.Series(arm), observed=False)
    described = {"subjects": groups.count(), "mean": groups.mean(), "sd": groups.std()}
    table = pd.DataFrame({name: each.unstack() for name, each in described.items()})
    table = table.rename_axis(["measure", "arm"]).reset_index().astype({"arm": str})
    table.loc[table["measure"].isin(CLOCK_MEASURES), "mean"] %= DAY_MIN
    return table
