"""Screen a recording's sleep periods: give each its kind, its quality flags and its validity."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.epoch_features import Columns, EpochFeatures
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.core.stages import Stage, Stages, is_asleep
from wristsleep.core.validity import Validity
from wristsleep.measures.timing import circular_difference_s, circular_mean_s
from wristsleep.measures.validity import daytime, has_gaps, outlasted
from wristsleep.staging.evidence import is_sparse, off_wrist, signals_in, within, without_heart
from wristsleep.staging.periods import Detection, calm_change_bpm, detect_periods
from wristsleep.staging.rest import NIGHT
from wristsleep.staging.rest_cues import HOUR, MINUTE, RestCues, run_totals
from wristsleep.staging.signal_faults import heart_faults, lying_on_a_table

DETECTION, DIARY, RECORDING = "detection", "diary", "recording"
"""The values of `bounds_source`."""

_CALM_BPM, _CALM_BY_DAY_BPM = 0.55, 0.45
"""The most that `calm_change_bpm` is in sleep. A rest by day has to show more."""
_LONGEST_BY_HEART = 16 * HOUR
"""A longer rest is bed rest, or a heart with too little contrast between day and night."""
_EDGE = 30 * MINUTE
_USUAL_SHARE = 0.75
"""A night that the data end is also cut short below this share of the person's usual length."""
_NAP_SHARE, _FAR = 2 / 3, 6 * HOUR
"""A sleep below this share of that length, and this far from the person's usual time, is a nap."""


@dataclass(frozen=True)
class Period:
    """One time in bed: the epochs from `start` up to `stop`."""

    start: int
    stop: int
    bounds_source: str
    validity: Validity = field(default_factory=Validity)

    @property
    def epochs(self) -> slice:
        """The period's rows of the recording's columns."""
        return slice(self.start, self.stop)


@dataclass(frozen=True)
class _UsualNight:
    """How long and when a person sleeps, in epochs and in seconds of the recording's own day."""

    length: float
    middle_s: float = np.nan

    @classmethod
    def of(cls, mains: Floats, worn_epochs: int) -> "_UsualNight":
        """With too few main sleeps, expect 8 h at home, and nothing of a laboratory's night."""
        lengths = np.diff(mains).ravel()
        if len(mains) > 3:
            return cls(float(np.median(lengths)), circular_mean_s(EPOCH_S * mains.mean(axis=1)))
        return cls(8 * HOUR if worn_epochs - lengths.sum() >= NIGHT else 0)

    def is_far_from(self, period: Period) -> bool:
        middle_s = EPOCH_S * (period.start + period.stop) / 2
        return abs(circular_difference_s(middle_s, self.middle_s)) > EPOCH_S * _FAR


@dataclass(frozen=True, eq=False)
class SleepPeriods:
    """A recording's periods, in order, and what to stage them from."""

    periods: tuple[Period, ...]
    columns: Columns
    """The recording's columns, less any signal that cannot show stages."""
    notes: tuple[str, ...] = ()
    settings: PeriodSettings = field(default_factory=PeriodSettings)
    unscored: tuple[Period, ...] = ()
    """The periods that are to get no stages: they may not be sleep, or have no signal to use."""

    def with_gaps(self, stages: Stages) -> tuple[Period, ...]:
        """Return the periods, flagged also for what a model left unscored in `columns`."""
        periods, off = [], off_wrist(self.columns)
        for period in self.periods:
            if period not in self.unscored and has_gaps(stages[period.epochs], self.settings):
                unscored = stages[period.epochs] == Stage.UNSCORED
                flag = "off_wrist" if off[period.epochs][unscored].mean() > 0.5 else "gaps"
                period = replace(period, validity=period.validity.flagged(flag))
            periods.append(period)
        return tuple(periods)


@dataclass(frozen=True, eq=False)
class Screening:
    """A recording whose signals have been checked, ready for its periods to be found and judged."""

    features: EpochFeatures
    """With the time on a table marked as off the wrist."""
    settings: PeriodSettings
    faults: dict[str, Bools]
    detection: Detection
    notes: tuple[str, ...]

    @classmethod
    def of(cls, features: EpochFeatures, settings: PeriodSettings) -> "Screening":
        """Check the signals, and detect the periods from those that pass."""
        columns, notes = features.columns, []
        table = lying_on_a_table(columns, settings.motionless_min * MINUTE) & ~off_wrist(columns)
        if (table & (columns["quality_heart"] > 0)).any():
            off = np.maximum(columns["quality_off_wrist"], table)
            columns = columns | {"quality_off_wrist": off}
            notes.append(
                f"The device lay motionless for {table.sum() / MINUTE / 60:.1f} h, which counts "
                "as off the wrist although it reported a heart rate."
            )
        faults = heart_faults(columns)
        # Where there is nothing else, even a faulty heart shows roughly when the night was.
        faulty = np.any(list(faults.values()), axis=0) & (columns["quality_motion"] > 0)
        detection = detect_periods(without_heart(columns, faulty), settings)
        return cls(replace(features, columns=columns), settings, faults, detection, tuple(notes))

    @property
    def detected(self) -> list[slice]:
        """The detected periods, less the rests by day that only a waking heart spoke for."""
        return [
            span
            for span in self.detection.periods
            if not (self._by_day(span) and self._calm_change_bpm(span) > _CALM_BPM)
        ]

    def judge(self, candidates: Sequence[Period], notes: Sequence[str] = ()) -> SleepPeriods:
        """Give periods their kind and flags. A diary's may reach beyond the recording."""
        columns, epochs = self.features.columns, len(self.features)
        spans = np.array([(each.start, each.stop) for each in candidates], float).reshape(-1, 2)
        secondary = outlasted(EPOCH_S * spans)
        usual = _UsualNight.of(spans[~secondary], int(self.detection.cues.seen.sum()))
        # A spell of faulty heart data is no use even in a night that is sound on the whole.
        faulty = np.any(list(self.faults.values()), axis=0)
        withheld, periods, unscored = run_totals(faulty, faulty) >= _EDGE, [], []
        for candidate, is_secondary in zip(candidates, secondary.tolist(), strict=True):
            period = replace(
                candidate, start=max(candidate.start, 0), stop=min(candidate.stop, epochs)
            )
            cut = self._is_cut_short(candidate, usual.length)
            nap = (
                is_secondary
                or candidate.validity.kind == "nap"
                or self._is_short_nap(candidate, cut, usual)
            )
            validity = Validity("nap" if nap else "main")
            if undetermined := self._is_undetermined(period, nap):
                validity = validity.flagged("undetermined")
            elif cut:
                validity = validity.flagged("cut_short")
            own = within(columns, period.epochs)
            has_motion = "counts" in signals_in(own)
            if fault := self._heart_fault(period, own):
                validity = validity.flagged(fault, valid=has_motion)
                withheld[period.epochs] = has_motion
            periods.append(replace(period, validity=validity))
            if undetermined or (fault and not has_motion):
                unscored.append(periods[-1])
        return SleepPeriods(
            tuple(periods),
            without_heart(columns, withheld),
            (*self.notes, *notes),
            self.settings,
            tuple(unscored),
        )

    def _by_day(self, period: Period | slice) -> bool | None:
        middle_s = self.features.columns["time"][0] + EPOCH_S * (period.start + period.stop) / 2
        return daytime(float(middle_s), self.features.clock)

    def _is_cut_short(self, period: Period, usual: float) -> bool:
        """A laboratory's night also ends with its data, so its scoring or its length must tell."""
        cues = self.detection.cues
        start, stop = period.start, period.stop
        if period.bounds_source == DIARY:
            edge = min(_EDGE, (stop - start) // 2)
            return not (_seen(cues, start, start + edge + 1) and _seen(cues, stop - edge - 1, stop))
        around = min(_seen(cues, start - _EDGE, start), _seen(cues, stop, stop + _EDGE))
        if period.bounds_source == RECORDING or around >= 5 * MINUTE:
            return False
        reference = self.features.columns["reference"]
        if np.mean(reference[period.epochs] != Stage.UNSCORED) < 0.5:
            return stop - start < max(self.settings.whole_night_min * MINUTE, _USUAL_SHARE * usual)
        unseen_sleep = is_asleep(reference) & ~cues.seen
        beyond = (unseen_sleep[max(start - NIGHT, 0) : start], unseen_sleep[stop : stop + NIGHT])
        short = stop - start < self.settings.longest_nap_min * MINUTE
        return short or sum(map(np.count_nonzero, beyond)) > _EDGE

    def _is_short_nap(self, period: Period, cut: bool, usual: _UsualNight) -> bool:
        """The only rest of its day may be a nap, a bad night, or what is left of a night."""
        length, by_day = period.stop - period.start, self._by_day(period)
        if usual.is_far_from(period) and length < _NAP_SHARE * usual.length:
            return True
        if length >= self.settings.longest_nap_min * MINUTE or period.bounds_source == RECORDING:
            return False
        return period.bounds_source == DETECTION and not cut if by_day is None else by_day

    def _is_undetermined(self, period: Period, nap: bool) -> bool:
        """Every recording has a quietest part, so a rest that only the heart shows must be calm."""
        if period.bounds_source != DETECTION:
            return False
        too_long = period.stop - period.start > _LONGEST_BY_HEART
        if not self.detection.rests_on_heart(period.epochs):
            return too_long and self.detection.cues.of_steps
        by_day = self._by_day(period)
        short = period.stop - period.start < self.settings.whole_night_min * MINUTE
        has_motion = np.isfinite(self.detection.cues.values[period.epochs, 0]).mean() > 0.5
        if too_long or (short and (nap or by_day) and not has_motion):
            return True  # No heart tells a nap from quiet sitting.
        calm_bpm = _CALM_BY_DAY_BPM if by_day or nap else _CALM_BPM
        return self._calm_change_bpm(period.epochs) > calm_bpm

    def _calm_change_bpm(self, span: slice) -> float:
        detection = self.detection
        return calm_change_bpm(detection.cues.bpm[span]) if detection.rests_on_heart(span) else 0.0

    def _heart_fault(self, period: Period, own: Columns) -> str:
        """Return the flag of a heart that cannot show the period's stages, if it is one."""
        if is_sparse(own):
            return "sparse_heart"
        counts = {flag: int(marks[period.epochs].sum()) for flag, marks in self.faults.items()}
        most = self.settings.most_faulty_heart_pct / 100 * np.count_nonzero(own["quality_heart"])
        return max(counts, key=counts.__getitem__) if sum(counts.values()) > most else ""


def _seen(cues: RestCues, start: int, stop: int) -> int:
    return int(cues.seen[max(start, 0) : max(stop, 0)].sum())
