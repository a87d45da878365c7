"""The features that staging reads. The others would take most of a long recording's time."""

from wristsleep.core.model import Model
from wristsleep.features.catalogue import FEATURES
from wristsleep.staging.inputs import RANK
from wristsleep.staging.network.ensemble import stored_series

_WHATEVER_THE_MODEL = (
    *("heart_rate_mean_30s", "heart_rate_mean_5min", "heart_rmssd_5min", "breath_rate_mean_2min"),
    *("heart_delta_rr_30s", "heart_hf_peak_5min"),
    *("motion_active_30s", "motion_counts_30s", "motion_counts_10min", "motion_rotation_30s"),
)
"""For finding and screening periods, the vitals, the fingerprint and the report."""


def features_to_stage(model: Model) -> list[str]:
    """Return the features of the catalogue that staging with this model needs."""
    own = stored_series(model) if model.settings.classifier == "network" else model.inputs
    adapting = (name for adaptation in model.adaptations for name in adaptation.inputs)
    names = {name.removesuffix(RANK) for name in (*_WHATEVER_THE_MODEL, *own, *adapting)}
    return [name for name in FEATURES if name in names]
