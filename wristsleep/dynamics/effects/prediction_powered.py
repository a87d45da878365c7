"""Prediction-powered inference: the effect by PSG, from few nights of PSG and many predicted.

The estimate is that of the PSG nights, less a multiple of the amount by which the predicted effect
on those nights exceeds the predicted effect on all nights (Angelopoulos et al. 2023). That amount
is zero on average however wrong the predictions are, provided that the PSG nights are a random
part of each arm. The multiple is the one that gives the least variance (their power tuning).
It is 0 if cross-validation finds that the predictions do not help.
"""

from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.dynamics.effects.contrasts import Contrasts, fit_contrasts, satterthwaite
from wristsleep.dynamics.inference import TTests, t_quantile


@dataclass(frozen=True, eq=False)
class Powered:
    """The combined tests, and the weight from 0 to 1 that the predictions got in each."""

    tests: TTests
    weight: Floats


def prediction_powered(
    psg: Contrasts, predicted: Contrasts | None, values: Floats, baselines: Floats
) -> Powered:
    """Combine the fit of the PSG nights with that of all nights' predicted `values`."""
    alone = psg.robust_tests
    unaided = Powered(alone, np.zeros(len(alone.se)))
    if predicted is None or not (predicted.rows & ~psg.rows).any():
        return unaided
    # With the same weights for the nights, as much as possible of the noise cancels.
    paired = fit_contrasts(psg.design, np.where(psg.rows, values, np.nan), baselines, psg.ratio)
    if paired is None:
        return unaided
    usable = np.isfinite(paired.robust_tests.se + predicted.robust_tests.se)
    excess = np.nan_to_num(paired.robust_tests.estimate - predicted.robust_tests.estimate)
    own, moved = psg.influence, (paired.influence - predicted.influence) * usable
    # The slope of PSG on the predictions among the PSG nights, in terms of influence.
    products, squares = own * moved, paired.influence * moved
    weight = _clipped_ratio(products.sum(axis=0), squares.sum(axis=0))
    # A weight tuned on few people fits their noise, so each is judged by the others' weight.
    others = _clipped_ratio(products.sum(axis=0) - products, squares.sum(axis=0) - squares)
    variances = (own - others * moved) ** 2
    scored = variances[psg.people].sum(axis=0)
    parts = np.array([scored, np.maximum(variances.sum(axis=0) - scored, 0)])
    freedom = np.array([alone.df, np.where(usable, predicted.robust_tests.df, 1.0)])
    se, df = np.sqrt(parts.sum(axis=0)), satterthwaite(parts, freedom)
    helps = t_quantile(df) * se < alone.margin
    weight, se, df = np.where(helps, [weight, se, df], [unaided.weight, alone.se, alone.df])
    return Powered(TTests(alone.estimate - weight * excess, se, df), weight)


def _clipped_ratio(numerator: Floats, denominator: Floats) -> Floats:
    return np.clip(numerator / np.where(denominator > 0, denominator, np.inf), 0, 1)
