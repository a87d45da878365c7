"""Treatment groups, and what the model says a treatment does (Figures 5 and 6)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats, Ints
from wristsleep.dynamics.fragmentation.chain import Transitions
from wristsleep.dynamics.fragmentation.design import BlockDesign, Part, Slopes
from wristsleep.dynamics.fragmentation.fitting import Estimates
from wristsleep.dynamics.fragmentation.model import RATES
from wristsleep.dynamics.fragmentation.permutation import global_test
from wristsleep.dynamics.inference import ALPHA, TTests, holm
from wristsleep.dynamics.terms import numbered

NO_CHANGE = "no clear change"

_MOST_GROUPS = 7

_VERDICTS = {
    **dict.fromkeys([(1, 1), (1, 0), (0, 1)], "fragments"),
    **dict.fromkeys([(-1, -1), (-1, 0), (0, -1)], "lengthens bouts"),
    (1, -1): "promotes sleep",
    (-1, 1): "promotes wake",
    (0, 0): NO_CHANGE,
}
"""By the signs of the changes in u and in v, with 0 where a change is not significant."""


@dataclass(frozen=True, eq=False)
class Groups:
    """Occasions that are drawn together. The first group is the control."""

    design: BlockDesign
    column: str
    """The covariate that defines the groups, if one does."""
    names: tuple[str, ...]
    of_occasion: Ints

    @cached_property
    def of_block(self) -> Ints:
        """The group of each block."""
        return self.of_occasion[self.design.occasion]

    @cached_property
    def minute(self) -> Floats:
        """Each block's time after its occasion's first dose, or else after its start."""
        design = self.design
        first = np.array([each.doses[0][0] if each.doses else 0.0 for each in design.occasions])
        return np.asarray(design.minute - first[design.occasion])

    def cells(self, most_times: int, together: bool = False) -> "BlockSets":
        """Split the scored blocks by group and by time, in intervals of whole blocks."""
        block = np.floor(self.minute / self.design.model.block_min + 1e-9).astype(int)
        time = block // -(-(np.ptp(block) + 1) // most_times)
        key = (0 if together else self.of_block) * (np.ptp(time) + 1) + time - time.min()
        scored = np.flatnonzero(self.design.scored)
        _, first, index = np.unique(key[scored], return_index=True, return_inverse=True)
        return BlockSets(self, scored, index, self.of_block[scored[first]])


@dataclass(frozen=True, eq=False)
class BlockSets:
    """Sets of blocks to average over."""

    groups: Groups
    blocks: Ints
    index: Ints
    """The cell of each of `blocks`."""
    group: Ints
    """The group of each cell."""

    def total(self, values: np.ndarray) -> Floats:
        """Sum a value of every block within each cell."""
        return np.bincount(self.index, values[self.blocks]).astype(float)

    def mean(self, values: np.ndarray) -> Floats:
        """Average a value of every block within each cell."""
        return self.total(values) / np.bincount(self.index)

    def table(self, **columns: np.ndarray) -> pd.DataFrame:
        """Return a row per cell, led by its group and its mean time."""
        names = np.array(self.groups.names)[self.group]
        return pd.DataFrame({"group": names, "hour": self.mean(self.groups.minute) / 60, **columns})


def treatment_groups(design: BlockDesign) -> Groups:
    """Group by dose, or in a model without a drug by the first covariate that has few values."""
    model = design.model
    for name in model.covariates if model.drug_effect == "none" else ():
        values = design.column(name)
        levels, index = numbered(values)
        if len(levels) <= _MOST_GROUPS and (index == index[design.starts][design.occasion]).all():
            return Groups(
                design, name, tuple(f"{name} {each}" for each in levels), index[design.starts]
            )
    amounts = np.array([each.dose for each in design.occasions])
    if amounts.any():
        return _by_amount(design, "dose", amounts)
    if model.drug_effect != "none":
        return _by_amount(
            design, "peak", np.maximum.reduceat(design.exposure.plasma, design.starts)
        )
    return Groups(design, "", ("all",), np.zeros(len(amounts), int))


def _by_amount(design: BlockDesign, word: str, amounts: Floats) -> Groups:
    """Many different amounts, as when doses follow body weight, are grouped by quartile."""
    keys: np.ndarray = amounts
    if len(np.unique(amounts)) > _MOST_GROUPS:
        keys = np.searchsorted(
            np.quantile(amounts[amounts > 0], [0, 0.25, 0.5, 0.75]), amounts, "right"
        )
    index = np.unique(keys, return_inverse=True)[1]
    ranges = [np.unique(amounts[index == group]) for group in range(index.max() + 1)]
    names = [
        f"{word} {each[0]:.6g}" + (f" to {each[-1]:.6g}" if len(each) > 1 else "")
        for each in ranges
    ]
    return Groups(design, "", tuple(names), index)


def typical_course(estimates: Estimates, groups: Groups) -> pd.DataFrame:
    """Return a typical subject's transition probabilities, and the treatment's log ratio.

    The log ratio is log(u / v) under the treatment less the same without it.
    """
    design, cells = groups.design, groups.cells(200)
    leave = Transitions.of(design.log_rates(estimates.values)[0], design.model.block_min).leave
    table = cells.table(p_wake_to_sleep=cells.mean(leave[0]), p_sleep_to_wake=cells.mean(leave[1]))
    parts = _treatment(estimates, groups)
    if parts[0][1]:
        tests = _tests(estimates, cells, parts, parts[0][0] - parts[1][0], (1.0, -1.0), exact=False)
        table = table.assign(log_ratio=tests.estimate, lower=tests.lower, upper=tests.upper)
    return table


def treatment_effects(estimates: Estimates, groups: Groups, forms: int = 1) -> pd.DataFrame:
    """Return, for each treated group, the factors on bout lengths and on the transition rate.

    Each is a geometric mean over the group's blocks, against the same blocks without treatment.
    The verdicts allow for both rates in every group, and for the `forms` of drug effect that were
    tried, by Holm's method. A covariate must first pass `global_test`. With the model's own errors,
    as in the paper, nothing is adjusted.
    """
    parts, scored = _treatment(estimates, groups), np.flatnonzero(groups.design.scored)
    present, index = np.unique(groups.of_block[scored], return_inverse=True)
    cells = BlockSets(groups, scored, index, present)
    treated = groups.design.log_rates(estimates.values)[0]
    untreated = treated - [parts[0][0], parts[1][0]]
    # At equilibrium the chain changes state 2uv / (u + v) times a minute.
    change = np.logaddexp(*-untreated) - np.logaddexp(*-treated)
    wake_share = np.exp(treated[1] - np.logaddexp(*treated))
    slopes = [cells.total(np.abs(slope)) > 0 for slope in parts[0][1].values()]
    exposed = np.any([np.zeros(len(present), bool), *slopes], axis=0)
    tests = {
        "wake_bout": _tests(estimates, cells, parts, -parts[0][0], (1.0, 0.0)),
        "sleep_bout": _tests(estimates, cells, parts, -parts[1][0], (0.0, 1.0)),
        "transitions": _tests(estimates, cells, parts, change, (wake_share, 1 - wake_share)),
    }
    table = cells.table().drop(columns="hour")
    for name, each in tests.items():
        # Without an error the size is wherever the search stopped, which may be e^20.
        mean = np.where(np.isnan(each.se), np.nan, each.estimate)
        for suffix, value in (("factor", mean), ("lower", each.lower), ("upper", each.upper)):
            table[f"{name}_{suffix}"] = np.exp(np.minimum(value, 700))
    bouts = tests["wake_bout"], tests["sleep_bout"]
    p = np.array([each.p for each in bouts])
    too_few = False
    if estimates.robust_covariance is not None and groups.column and not np.isnan(p).all():
        gate = global_test(groups.design, groups.column)
        # Past the gate, one of the hypotheses is false, and Holm's method need not count it.
        others = max(int(np.count_nonzero(~np.isnan(p))) - 1, 1)
        p, too_few = np.maximum(np.minimum(_adjusted(p), others * p), gate.p), gate.least_p >= ALPHA
    elif estimates.robust_covariance is not None:
        # The shape of a curve was searched for too, and so it counts as two forms.
        curved = groups.design.model.drug_effect not in ("none", "linear")
        p = np.minimum((forms + 1 if curved else forms) * _adjusted(p), 1.0)
    signs = np.where(p < ALPHA, [-np.sign(each.estimate) for each in bouts], 0)
    table["verdict"] = "too few subjects" if too_few else [_VERDICTS[u, v] for u, v in signs.T]
    table.loc[table["transitions_lower"].isna(), "verdict"] = "not identified"
    table["wake_bout_p"], table["sleep_bout_p"] = p
    return table[exposed].reset_index(drop=True)


def _adjusted(p: Floats) -> Floats:
    """Apply Holm's method to [rates, groups]. Doses that share one slope are one test."""
    shared = np.isclose(p, np.fmin.reduce(p, axis=1, keepdims=True), rtol=1e-6, atol=0) | np.isnan(
        p
    )
    if not shared.all():
        return holm(p.ravel()).reshape(p.shape)
    return np.where(np.isnan(p), np.nan, holm(np.fmin.reduce(p, axis=1))[:, None])


def _treatment(estimates: Estimates, groups: Groups) -> list[Part]:
    """Return the part of each log rate that is the drug's, or the grouping covariate's."""
    design, values = groups.design, estimates.values
    if design.model.drug_effect != "none":
        return [design.drug_part(values, rate) for rate in RATES]
    names = [term.name for term in design.model.terms if term.column == groups.column]
    control = np.argmin(groups.of_block)
    parts = []
    for rate in RATES:
        slopes: Slopes = {f"{n}:{rate}": design.terms[n] - design.terms[n][control] for n in names}
        effect = sum(
            (values[name] * slope for name, slope in slopes.items()), np.zeros(len(design))
        )
        parts.append((effect, slopes))
    return parts


def _tests(
    estimates: Estimates,
    cells: BlockSets,
    parts: list[Part],
    effect: Floats,
    weights: tuple[Floats | float, ...],
    exact: bool = True,
) -> TTests:
    """Test each cell's mean of an effect, which moves as this weighted sum of the two parts."""
    gradient = {
        name: cells.mean(weight * slope)
        for (_, slopes), weight in zip(parts, weights, strict=True)
        for name, slope in slopes.items()
    }
    return estimates.tests(cells.mean(effect), gradient, exact)
