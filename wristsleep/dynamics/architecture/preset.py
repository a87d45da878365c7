"""Table II of Bizzotto et al. 2011: 116 people with insomnia, on their first night of placebo."""

from dataclasses import replace

import numpy as np

from wristsleep.dynamics.architecture.layout import coefficient_names
from wristsleep.dynamics.architecture.model import (
    INITIAL,
    LOGIT_LIMIT,
    PAPER_BLOCKS,
    MarkovModel,
    SubModel,
)


def _submodel(
    name: str,
    night_knots: tuple[float, ...],
    stage_knots: tuple[float, ...],
    logits: dict[str, tuple[float, ...]],
    omega: list[list[float]] | list[float],
    onset_to: float = 0.0,
) -> SubModel:
    """Each target has its logits at the three night points, then its two stage-time effects."""
    values, covariance = np.array(list(logits.values())).T, np.array(omega)
    covariance = np.diag(covariance) if covariance.ndim == 1 else covariance
    sub = SubModel(
        name, tuple(logits), values[:3], values[3:], covariance, night_knots, stage_knots, onset_to
    )
    fixed = np.array(coefficient_names(sub))[values.ravel() == -LOGIT_LIMIT]
    return replace(sub, blocks=PAPER_BLOCKS.get(name, ()), fixed=tuple(fixed.tolist()))


BIZZOTTO_2011 = MarkovModel(
    (
        _submodel(
            INITIAL,
            night_knots=(2, 13, 371),
            stage_knots=(),
            logits={"N1": (-5.76, -3.93, -4.86), "N2": (-10, -7.63, -10), "REM": (-10, -10, -10)},
            omega=[0.0, 0.0, 0.0],
        ),
        _submodel(
            "Wake",
            night_knots=(0, 0.0679, 1),
            stage_knots=(1, 7.32, 265),
            logits={
                "N1": (-0.251, -0.209, -0.203, -2.49, -6.63),
                "N2": (-2.66, -1.01, -2.08, -3.59, -10),
                "REM": (-10, -2.86, -2.1, -5.67, -10),
            },
            omega=[[0.134, -0.142, 0], [-0.142, 0.831, 0], [0, 0, 1.07]],
            onset_to=960,
        ),
        _submodel(
            "N1",
            night_knots=(2, 268, 960),
            stage_knots=(1, 3.24, 20),
            logits={
                "Wake": (-0.321, -1.07, -1.05, -0.447, -0.634),
                "N2": (-0.0716, 0.492, -0.251, -0.52, -0.246),
                "REM": (-4.15, -1.01, -1.24, -0.463, -3.31),
            },
            omega=[[0.318, 0.18, -0.0637], [0.18, 0.389, 0.138], [-0.0637, 0.138, 0.398]],
        ),
        _submodel(
            "N2",
            night_knots=(2, 676, 960),
            stage_knots=(1, 5.62, 143),
            logits={
                "Wake": (-2.46, -2.57, -2.13, -0.905, -1.79),
                "N1": (-2.52, -2.6, -2.33, -0.894, -6.44),
                "Deep": (-1.71, -3.33, -4.59, -1.19, 0.927),
                "REM": (-4.07, -3.34, -3.16, -0.993, -6.75),
            },
            omega=[0.152, 0.456, 0.786, 0.239],
        ),
        _submodel(
            "Deep",
            night_knots=(2, 715, 960),
            stage_knots=(1, 5.9, 103),
            logits={
                "Wake": (-3.22, -3.31, -1.65, -0.999, 0.761),
                "N1": (-4.83, -5.13, -4.55, -0.939, -3.53),
                "N2": (-0.526, 0.142, 0.389, -2.5, -3.73),
            },
            omega=[0.0, 1.4, 1.35],
        ),
        _submodel(
            "REM",
            night_knots=(2, 640, 960),
            stage_knots=(1, 13.6, 100),
            logits={
                "Wake": (-3.12, -3.25, -2.96, 0.351, 0.566),
                "N1": (-2.87, -3.02, -2.98, -0.238, -1.22),
                "N2": (-3.11, -4.6, -4.56, -1.22, 1.8),
            },
            omega=[0.584, 0.849, 1.1],
        ),
    )
)

PRESETS = {"bizzotto2011": BIZZOTTO_2011}
PRESET_SUBJECTS = 116
