"""Treatment groups, and what the model says a treatment does (Figures 5 and 6)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats, Ints
from wristsleep.dynamics.estimation import Z_95
from wristsleep.dynamics.fragmentation.chain import Transitions
from wristsleep.dynamics.fragmentation.design import BlockDesign, Part, Slopes
from wristsleep.dynamics.fragmentation.fitting import Estimates
from wristsleep.dynamics.fragmentation.model import RATES
from wristsleep.dynamics.terms import numbered

_MOST_GROUPS = 7

_VERDICTS = {
    **dict.fromkeys([(1, 1), (1, 0), (0, 1)], "fragments"),
    **dict.fromkeys([(-1, -1), (-1, 0), (0, -1)], "lengthens bouts"),
    (1, -1): "promotes sleep",
    (-1, 1): "promotes wake",
    (0, 0): "no clear change",
}
"""By the signs of the changes in u and in v, with 0 where the interval includes no change."""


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
        return design.minute - first[design.occasion]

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
        table["log_ratio"] = cells.mean(parts[0][0] - parts[1][0])
        margin = _margin(estimates, cells, parts, (1.0, -1.0))
        table["lower"], table["upper"] = table["log_ratio"] - margin, table["log_ratio"] + margin
    return table


def treatment_effects(estimates: Estimates, groups: Groups) -> pd.DataFrame:
    """Return, for each treated group, the factors on bout lengths and on the transition rate.

    Each is a geometric mean over the group's blocks, against the same blocks without treatment.
    """
    parts, scored = _treatment(estimates, groups), np.flatnonzero(groups.design.scored)
    present, index = np.unique(groups.of_block[scored], return_inverse=True)
    cells = BlockSets(groups, scored, index, present)
    treated = groups.design.log_rates(estimates.values)[0]
    untreated = treated - [parts[0][0], parts[1][0]]
    # At equilibrium the chain changes state 2uv / (u + v) times a minute.
    change = np.logaddexp(*-untreated) - np.logaddexp(*-treated)
    wake_share = np.exp(treated[1] - np.logaddexp(*treated))
    table, signs = cells.table().drop(columns="hour"), []
    for name, log_factor, weights in (
        ("wake_bout", -parts[0][0], (1.0, 0.0)),
        ("sleep_bout", -parts[1][0], (0.0, 1.0)),
        ("transitions", change, (wake_share, 1 - wake_share)),
    ):
        mean, margin = cells.mean(log_factor), _margin(estimates, cells, parts, weights)
        # Without an error the size is wherever the search stopped, which may be e^20.
        mean = np.where(np.isnan(margin), np.nan, mean)
        for suffix, value in (("factor", mean), ("lower", mean - margin), ("upper", mean + margin)):
            table[f"{name}_{suffix}"] = np.exp(np.minimum(value, 700))
        signs.append(np.where(np.abs(mean) > margin, -np.sign(mean), 0))
    table["verdict"] = [_VERDICTS[pair] for pair in zip(signs[0], signs[1], strict=True)]
    table.loc[table["transitions_lower"].isna(), "verdict"] = "not identified"
    exposed = sum(cells.total(np.abs(slope)) for slope in parts[0][1].values()) + np.zeros(
        len(table)
    )
    return table[exposed > 0].reset_index(drop=True)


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


def _margin(
    estimates: Estimates, cells: BlockSets, parts: list[Part], weights: tuple[Floats | float, ...]
) -> Floats:
    """Return half the 95% interval of each cell's mean weighted sum of the two parts."""
    gradient = {
        name: cells.mean(weight * slope)
        for (_, slopes), weight in zip(parts, weights, strict=True)
        for name, slope in slopes.items()
    }
    return Z_95 * estimates.standard_errors(gradient, len(cells.group))
