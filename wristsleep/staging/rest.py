"""In bed or up: a two-state segmentation model, fitted to each person by Viterbi training.

Each cue has a mean and an SD in either state. An epoch's evidence is -1 where its cues are typical
of being up, and 1 where they are typical of bed. The path of states is the one that collects most
evidence, less a cost for each change. docs/methods/periods.md states the model.
"""

from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.signals.windows import moving_mean
from wristsleep.staging.rest_cues import DAY, HOUR, MINUTE, RestCues, run_totals

NIGHT = 3 * HOUR
"""A rest of this length is unlikely to be quiet sitting."""
_CHANGE_COST, _UNMOVED_CHANGE_COST = 10.0 * MINUTE, 30.0 * MINUTE
"""People move to go to bed and to get up, so a change costs more where the wrist is seen still."""
_WHOLE_DAY = 16 * HOUR
"""This much wear within 24 h holds both the person's rest and their waking hours."""
_BED_SHARE = 0.3
"""Training starts by taking this share of the whole days, the most restful, for the nights."""
_ROUNDS = 2
"""Further rounds learn from their own misses, and narrow the state of bed until naps are lost."""
_MOST_AGAINST = 1.5
"""A cue can show being up more strongly than being in bed, which quiet sitting resembles."""
_PRIOR_EPOCHS = HOUR
"""The prior weighs as much as this many of the person's own epochs in each state."""
_BED_REST_SHARE, _LEAST_SEPARATION = 0.9, 0.75
"""Days that the prior puts in bed, and whose own fit shows no clear contrast, were spent there.
Splitting a day of mere noise gives a separation of up to 0.7; real days gave 0.8 or more."""


@dataclass(frozen=True, eq=False)
class _CueMoments:
    """The mean and SD of stillness, heart rate's level and its wander, as `RestCues` has them."""

    mean: Floats
    sd: Floats

    def updated(self, cues: Floats) -> "_CueMoments":
        """Pool this prior with the cues of some epochs."""
        epochs = _PRIOR_EPOCHS + np.isfinite(cues).sum(axis=0)
        mean = (_PRIOR_EPOCHS * self.mean + np.nansum(cues, axis=0)) / epochs
        squares = _PRIOR_EPOCHS * self.sd**2 + np.nansum((cues - mean) ** 2, axis=0)
        return _CueMoments(mean, np.sqrt(squares / epochs))


def _prior(of_steps: bool) -> tuple[_CueMoments, _CueMoments]:
    """Return bed and up. People sit for many minutes without a step, but not without a movement."""
    (bed, bed_sd), (up, up_sd) = ((6.0, 1.0), (3.0, 2.0)) if of_steps else ((3.0, 2.0), (0.3, 0.6))
    return (
        _CueMoments(np.array([bed, -5.0, -0.75]), np.array([bed_sd, 10.0, 0.45])),
        _CueMoments(np.array([up, -27.0, -1.5]), np.array([up_sd, 14.0, 0.3])),
    )


@dataclass(frozen=True, eq=False)
class Rest:
    """The model's view of each epoch of a recording."""

    in_bed: Bools
    evidence: Floats
    """Positive for bed, up to 1; 0 without data."""
    personal: bool
    """Whether the model was fitted to the person's own days, and is not the prior alone."""


def decode_rest(cues: RestCues) -> Rest:
    """Fit the model to a recording's whole days, if it has any, and return its best path."""
    prior = _prior(cues.of_steps)
    still = moving_mean(cues.moved.astype(float), 3) == 0
    costs = np.where(still & np.isfinite(cues.values[:, 0]), _UNMOVED_CHANGE_COST, _CHANGE_COST)
    # A short recording's lowest heart rate may be a waking one, so it excuses no movement.
    evidence = np.where(cues.moved & cues.seen, -1.0, _evidence(cues.values, *prior, 1.0))
    by_prior = Rest(best_path(evidence, costs), evidence, personal=False)
    days = cues.seen & _in_whole_days(cues.seen)
    if not days.any():
        return by_prior
    restfulness = moving_mean(np.where(cues.seen, evidence, np.nan), 4 * HOUR + 1)
    nights = in_bed = restfulness >= np.quantile(restfulness[days], 1 - _BED_SHARE)
    for _ in range(_ROUNDS):
        bed, up = (
            prior[0].updated(cues.values[days & nights]),
            prior[1].updated(cues.values[days & ~in_bed]),
        )
        evidence = _evidence(cues.values, bed, up, _MOST_AGAINST)
        in_bed = best_path(evidence, costs)
        # Naps are too easily confused with quiet sitting for either state to learn from.
        nights = run_totals(in_bed, cues.seen) >= NIGHT
    contrast = _separation(bed, up)[np.isfinite(cues.values[days]).any(axis=0)].mean()
    if contrast < _LEAST_SEPARATION and by_prior.in_bed[days].mean() > _BED_REST_SHARE:
        return by_prior
    return Rest(in_bed, evidence, personal=True)


def best_path(evidence: Floats, costs: Floats) -> Bools:
    """Viterbi's path for two states: True in bed. `costs` are of a change just before each epoch.

    `lead` is by how much the best path that ends in bed beats the best that ends up.
    """
    lead, leads = 0.0, []
    for value, cost in zip(evidence.tolist(), costs.tolist(), strict=True):
        lead = min(max(lead, -cost), cost) + value
        leads.append(lead)
    in_bed, path = lead > 0, []
    for lead, cost in zip(reversed(leads), [0.0, *costs[:0:-1].tolist()], strict=True):
        in_bed = lead > 0 if abs(lead) > cost else in_bed
        path.append(in_bed)
    return np.array(path[::-1], bool)


def _separation(bed: _CueMoments, up: _CueMoments) -> Floats:
    """Return, for each cue, how many SDs its boundary lies from both means."""
    return (bed.mean - up.mean) / (bed.sd + up.sd)


def _evidence(cues: Floats, bed: _CueMoments, up: _CueMoments, most_against: float) -> Floats:
    """Average the cues that each epoch has, weighting each by how well it parts the states."""
    separation = np.maximum(_separation(bed, up), 1e-6)
    excess = cues - (up.mean + separation * up.sd)
    in_sds = excess / np.where(excess > 0, bed.sd, up.sd)
    weighted = np.clip(in_sds, -most_against * separation, separation)
    weights = np.isfinite(cues) @ separation
    return np.asarray(np.nansum(weighted, axis=1) / np.where(weights > 0, weights, 1))


def _in_whole_days(seen: Bools) -> Bools:
    """Mark the days with data in most of their hours. Nights alone hold no day, however many."""
    worn = np.cumsum(np.pad(seen, DAY))
    whole_until = np.cumsum(worn[DAY:] - worn[:-DAY] >= _WHOLE_DAY)
    return np.asarray(whole_until[DAY:] > whole_until[:-DAY])
