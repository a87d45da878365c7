"""Drug concentrations: from pharmacokinetics or measurements, and in an effect compartment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache, partial
from typing import Literal

import numpy as np

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.dynamics.fragmentation.blocks import CONCENTRATION, Doses, Occasion

Curve = Callable[[Floats], Floats]
"""Minutes to concentrations."""

_AFTER_A_DOSE_MIN = np.geomspace(0.1, 1e5, 470)
"""Steps of 3%, over which a sum of exponentials is nearly straight."""


@dataclass(frozen=True)
class Pharmacokinetics:
    """One compartment with first-order absorption, or two if `q` and `v2` are given.

    `ka` is per hour; the clearances `cl` and `q` are volumes per hour. Concentrations come out
    in units of dose per volume, so use apparent (oral) clearances and volumes.
    """

    ka: float
    cl: float
    v: float
    q: float = 0.0
    v2: float = 0.0

    def __post_init__(self) -> None:
        needed = astuple(self)[: 5 if self.q or self.v2 else 3]
        if not all(0 < value < np.inf for value in needed):
            raise UsageError(
                "The pharmacokinetics need positive ka, cl and v, and for a second compartment "
                "both q and v2."
            )

    def __call__(self, minute: Floats) -> Floats:
        """Return the plasma concentration after a dose of 1."""
        hours, total = minute / 60, np.zeros(len(minute))
        for rate, weight in self._disposition():
            # Written so that it stays exact when absorption and elimination rates coincide.
            gap = max(abs(self.ka - rate), 1e-12)
            total -= weight * np.exp(-min(self.ka, rate) * hours) * np.expm1(-gap * hours) / gap
        return self.ka / self.v * total

    def _disposition(self) -> list[tuple[float, float]]:
        """Return the rates and weights of the exponentials that follow an intravenous dose."""
        k10 = self.cl / self.v
        if not self.q:
            return [(k10, 1.0)]
        k12, k21 = self.q / self.v, self.q / self.v2
        spread = np.sqrt((k10 + k12 - k21) ** 2 + 4 * k12 * k21)
        fast = (k10 + k12 + k21 + spread) / 2
        return [(fast, (fast - k21) / spread), (k10 * k21 / fast, 1 - (fast - k21) / spread)]


@dataclass(frozen=True)
class Profile:
    """Concentrations measured at rising times after a dose, joined by straight lines."""

    minute: tuple[float, ...]
    concentration: tuple[float, ...]

    def __call__(self, minute: Floats) -> Floats:
        """Start from 0 at the dose; after the last sample, keep up its log-linear fall, if any."""
        times, values = self.minute, self.concentration
        if times[0] > 0:
            times, values = (0.0, *times), (0.0, *values)
        falling = len(times) > 1 and 0 < values[-1] < values[-2]
        rate = np.log(values[-2] / values[-1]) / (times[-1] - times[-2]) if falling else 0.0
        beyond = np.maximum(minute - times[-1], 0)
        return np.asarray(np.interp(minute, times, values, left=0.0) * np.exp(-rate * beyond))


@dataclass(frozen=True)
class Profiles:
    """A profile for each dose or for each recording."""

    by: Literal["dose", "recording"]
    profiles: Mapping[str, Profile]

    def profile(self, key: str | float) -> Profile:
        """Return the profile of a recording's name, or of an amount."""
        name = key if isinstance(key, str) else f"{key:.12g}"
        if name not in self.profiles:
            raise WristsleepError(
                f"The table of concentrations has no rows for {self.by} {name}. Add them."
            )
        return self.profiles[name]


ExposureSource = Pharmacokinetics | Profiles | Literal["column", "dose"]
"""`column`: the input's own concentrations. `dose`: the latest dose stands in for them."""


class Exposure:
    """The concentrations at the start of every block, in plasma or in an effect compartment."""

    def __init__(
        self, occasions: Sequence[Occasion], block_min: float, source: ExposureSource
    ) -> None:
        self._block_min, self._source = block_min, source
        by_dose = source != "column" and getattr(source, "by", "dose") == "dose"
        keys = [(each.doses, len(each)) if by_dose else each for each in occasions]
        self._kinds = dict(zip(keys, occasions, strict=True))
        self._keys = keys
        curves = {key: self._curve(each)(self._blocks(each)) for key, each in self._kinds.items()}
        self.plasma: Floats = np.concatenate([curves[key] for key in keys])
        self._knots = lru_cache(1)(self._find_knots)
        self.delayed = lru_cache(4)(self._delayed)

    def _delayed(self, half_life_min: float) -> tuple[Floats, Floats]:
        """Return Ce of equation 7, and its derivative in the equilibrium half-life.

        Between two knots the plasma curve is straight, and the equation has a closed solution.
        The derivative rides along as a tiny imaginary part.
        """
        gap_min, plasma, at_blocks, longest = self._knots()
        span = np.log(2) / (half_life_min + 1e-20j) * np.where(gap_min > 0, gap_min, 1.0)
        kept, mean_kept = np.exp(-span), -np.expm1(-span) / span
        level = plasma * (1 - mean_kept) + np.roll(plasma, 1) * (mean_kept - kept)
        level[gap_min == 0] = kept[gap_min == 0] = 0
        for shift in 2 ** np.arange(longest.bit_length()):  # level[k] += kept[k] * level[k - 1]
            level[shift:] += kept[shift:] * level[:-shift]
            kept[shift:] = kept[shift:] * kept[:-shift]
        return np.maximum(level.real[at_blocks], 0), level.imag[at_blocks] * 1e20

    def _find_knots(self) -> tuple[Floats, Floats, Ints, int]:
        """Lay each distinct plasma curve end to end; a gap of 0 marks the start of one."""
        gaps, plasma, places, offset = [], [], {}, 0
        for key, occasion in self._kinds.items():
            blocks = self._blocks(occasion)
            times = [minute for minute, _ in occasion.doses]
            knots = [blocks, np.array(times), np.array(times) - 1e-6]
            for start, end in zip(times, [*times[1:], blocks[-1]], strict=False):
                knots.append(start + _AFTER_A_DOSE_MIN[start + _AFTER_A_DOSE_MIN < end])
            minute = np.unique(np.concatenate(knots))
            gaps.append(np.diff(minute, prepend=minute[0]))
            plasma.append(self._curve(occasion)(minute))
            places[key] = offset + np.searchsorted(minute, blocks)
            offset += len(minute)
        at_blocks = np.concatenate([places[key] for key in self._keys])
        return np.concatenate(gaps), np.concatenate(plasma), at_blocks, max(map(len, gaps))

    def _blocks(self, occasion: Occasion) -> Floats:
        return self._block_min * np.arange(len(occasion))

    def _curve(self, occasion: Occasion) -> Curve:
        source, doses = self._source, occasion.doses
        if source == "dose":
            return lambda minute: latest_dose(doses, minute)[1]
        if isinstance(source, Pharmacokinetics):
            return partial(_superposed, [(at, amount, source) for at, amount in doses])
        if isinstance(source, Profiles) and source.by == "dose":
            parts = [(at, 1.0, source.profile(amount)) for at, amount in doses if amount]
            return partial(_superposed, parts)
        first = doses[0][0] if doses else 0.0
        profile = self._own_profile(occasion, first)
        return lambda minute: profile(minute - first)

    def _own_profile(self, occasion: Occasion, first_dose_min: float) -> Curve:
        placebo = bool(occasion.doses) and not occasion.dose
        if isinstance(self._source, Profiles):
            absent = occasion.recording not in self._source.profiles
            return np.zeros_like if absent and placebo else self._source.profile(occasion.recording)
        values = occasion.columns.get(CONCENTRATION, np.full(len(occasion), np.nan))
        known = ~np.isnan(values)
        if known.any():
            minute = self._blocks(occasion)[known] - first_dose_min
            return Profile(tuple(minute), tuple(values[known]))
        if placebo:
            return np.zeros_like
        raise WristsleepError(
            f"Recording {occasion.recording} has no '{CONCENTRATION}'. Fill it in, with 0 for "
            "placebo, or give --pk or --concentrations."
        )


def latest_dose(doses: Doses, minute: Floats) -> tuple[Floats, Floats]:
    """Return the minutes since the latest dose and its amount; infinity and 0 before the first."""
    times, amounts = np.array([(-np.inf, 0.0), *doses]).T
    latest = np.searchsorted(times, minute + 1e-9, "right") - 1
    return np.maximum(minute - times[latest], 0), amounts[latest]


def _superposed(parts: Sequence[tuple[float, float, Curve]], minute: Floats) -> Floats:
    total = np.zeros(len(minute))
    for start, factor, curve in parts:
        after = minute >= start
        total[after] += factor * curve(minute[after] - start)
    return total
