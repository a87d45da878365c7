"""The Laplace approximation for normal random effects, for all subjects at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Floats

Conditional = Callable[[Floats], tuple[Floats, Floats, Floats]]
"""Effects [subjects, q] to each subject's -2 log L, and the score [subjects, q] and the
information [subjects, q, q] of its log L."""

_MOST_STEPS = 60
_LONGEST_STEP = 2.0
_SETTLED = 1e-7


@dataclass(frozen=True, eq=False)
class Modes:
    """Each subject's most probable effects, and the marginal likelihood around them."""

    effects: Floats
    """The empirical Bayes estimates."""
    score: Floats
    """Of log L at `effects`. It equals inverse(omega) @ effects."""
    information: Floats
    covariance: Floats
    """Of the effects, given the subject's data."""
    minus2loglik: Floats

    def start_for(self, omega: Floats) -> Floats:
        """Return where to start a search under another omega: one Newton step from here."""
        pull = self.score + np.einsum("sij,sj->si", self.information, self.effects)
        precision = np.eye(len(omega)) + self.information @ omega
        return np.linalg.solve(precision, pull[..., None])[..., 0]


def find_modes(conditional: Conditional, omega: Floats, start: Floats) -> Modes:
    """Integrate out effects that are N(0, omega). The last call of `conditional` is at the modes.

    The search runs over z, with effects = omega @ z, so that omega is never inverted and may be
    singular. `start` is zeros, or comes from an earlier result.
    """
    z, identity = start, np.eye(len(omega))
    best, step = np.full(len(start), np.inf), np.zeros_like(start)
    for _ in range(_MOST_STEPS):
        effects = z @ omega
        value, score, information = conditional(effects)
        value = value + (z * effects).sum(axis=1)
        precision = identity + information @ omega
        newton = np.linalg.solve(precision, (score - z)[..., None])[..., 0]
        length = np.abs(newton @ omega).max(axis=1, keepdims=True, initial=0.0)
        if length.max(initial=0.0) < _SETTLED:
            break
        overshot = (value > best + 1e-6)[:, None]
        step = np.where(overshot, step / 2, newton / np.maximum(length / _LONGEST_STEP, 1.0))
        z = np.where(overshot, z - step, z + step)
        best = np.minimum(best, value)
    marginal = value + np.linalg.slogdet(precision)[1]
    return Modes(effects, z + newton, information, omega @ np.linalg.inv(precision), marginal)


def shrinkage(effects: Floats, omega: Floats) -> Floats:
    """Return 1 - SD(empirical Bayes estimates) / SD(effects); NaN where there is no variance."""
    variances = np.where(np.diag(omega) > 0, np.diag(omega), np.nan)
    if len(effects) < 2:
        return variances * np.nan
    return np.asarray(1 - effects.std(axis=0, ddof=1) / np.sqrt(variances))
