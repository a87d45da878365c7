"""Subject-specific forecasts: the population's slopes, updated by a subject's own data."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from wristsleep.core.arrays import Floats, Ints, runs
from wristsleep.dynamics.variability.changes import Changes
from wristsleep.dynamics.variability.trend import Trend

_STEP = 1e-3


def forecasts(trend: Trend, own: Changes, series: Ints, known: Ints, time: Floats) -> pd.DataFrame:
    """Forecast a new measurement of each series of `own`, from its first `known` changes.

    The 95% interval holds the residual error, the doubt about the subject's slope, and the doubt
    about the population's mean slope and theta. Variances are REML's, which are not biased low.
    """
    fitted, theta, condition = trend.changes, trend.theta.estimate, own.condition[series]
    first = np.searchsorted(own.series, series)

    def at(power: float) -> tuple[Floats, Floats, Floats, Floats]:
        fit, z = fitted.model(power).fit(reml=True), own.time**power
        terms = [z * z, z * own.change, z, own.change]
        sums = np.cumsum(np.pad(terms, ((0, 0), (1, 0))), axis=1)
        weight, moment, z_sum, change_sum = sums[:, first + known] - sums[:, first]
        # The known changes also reveal the baseline's error, which the new one will share.
        shared = own.baseline_error[series] / (1 + known * own.baseline_error[series])
        weight, moment = weight - shared * z_sum**2, moment - shared * z_sum * change_sum
        prior = fit.within / (fit.within + fit.between * weight)
        slope = prior * (fit.fixed[condition] + fit.between / fit.within * moment)
        variance = prior * (fit.between + prior * np.diag(fit.fixed_covariance)[condition])
        lever = time**power - shared * z_sum
        error = fit.within * (1 + shared)
        return slope * lever + shared * change_sum, variance * lever**2, prior, error

    forecast, of_slope, prior, error = at(theta)
    of_theta = ((at(theta + _STEP)[0] - forecast) / _STEP * np.nan_to_num(trend.theta.se)) ** 2
    variance = of_slope + of_theta + error
    # Satterthwaite: the part that still rests on the spread between subjects has few freedoms.
    between, subjects = prior * of_slope / variance, len(fitted.condition)
    df = 1 / (
        between**2 / (subjects - fitted.conditions)
        + (1 - between) ** 2 / (len(fitted.time) - subjects)
    )
    margin = stdtrit(df, 0.975) * np.sqrt(variance)
    limits = {"lower": forecast - margin, "upper": forecast + margin}
    return pd.DataFrame(
        {"series": series, "known": known, "time": time, "forecast": forecast, **limits}
    )


def running_forecasts(trend: Trend, own: Changes, horizons: Floats) -> pd.DataFrame:
    """Forecast each change from the earlier ones, and each horizon anew as the changes arrive."""
    every = np.arange(len(own.condition))
    first = np.searchsorted(own.series, every)
    # Values measured at one time arrive together.
    starts, ends = runs(np.cumsum(np.diff(own.time, prepend=0) != 0) + own.series)
    earlier = np.repeat(starts, ends - starts) - first[own.series]
    ahead = forecasts(trend, own, own.series, earlier, own.time).assign(observed=own.change)
    series = np.append(every, own.series[starts])
    known = np.append(np.zeros_like(every), ends - first[own.series[starts]])
    now, horizon = np.nonzero(np.append(np.zeros(len(every)), own.time[starts])[:, None] < horizons)
    later = forecasts(trend, own, series[now], known[now], horizons[horizon])
    table = pd.concat([ahead, later]).sort_values(["series", "known", "time"], kind="stable")
    repeated = table.duplicated(["series", "known", "time"]) & table["observed"].isna()
    return table[~repeated.to_numpy()].reset_index(drop=True)
