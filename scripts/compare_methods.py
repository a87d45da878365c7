"""Cross-validate each classifier and setting: python scripts/compare_methods.py FEATURES"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import wristsleep
from wristsleep.staging.smoothing import RULES

DEFAULT = wristsleep.Settings()


def changed(section: str, **values: Any) -> Any:
    """Return the default settings with one section changed."""
    return replace(DEFAULT, **{section: replace(getattr(DEFAULT, section), **values)})


METHODS = {
    "Default": DEFAULT,
    "`configs/beattie2017.toml`": wristsleep.read_settings(
        Path(__file__).parents[1] / "configs/beattie2017.toml"
    ),
    "`time_of_night = false`": changed("model", time_of_night=False),
    "`ranks = false`": changed("model", ranks=False),
    "`logarithms = false`": changed("model", logarithms=False),
    "`ridge = 0`": changed("model", ridge=0),
    '`elimination = "coefficients"`': changed("model", elimination="coefficients"),
    "`balance_minutes = false`": changed("model", balance_minutes=False),
    "`probability_epochs = 0`": changed("smoothing", probability_epochs=0),
    "No smoothing rules": changed("smoothing", **dict.fromkeys(RULES, 0)),
    "`--groups motion`": changed("model", groups=("motion",)),
    "`--groups heart,breath`": changed("model", groups=("heart", "breath")),
    **{f"`--classifier {n}`": changed("model", classifier=n) for n in ("qda", "forest", "svm")},
}


def main(features: str) -> None:
    """Leave one subject out with each method."""
    print("| Method | Pooled kappa (95% CI) | Log loss | Bias: Wake, Light, Deep, REM (min) |")
    print("|---|---|---|---|")
    for name, settings in METHODS.items():
        metrics = wristsleep.evaluate(features, settings=settings, alternatives=False).metrics
        kappa = "{:.3f} ({:.2f} to {:.2f})".format(
            metrics["kappa_pooled"], *metrics["kappa_pooled_ci"]
        )
        bias = ", ".join(f"{minutes:+.1f}" for minutes in metrics["bias_min"].values())
        print(
            f"| {name} | {kappa} | {metrics['calibration']['log_loss']:.3f} | {bias} |", flush=True
        )


if __name__ == "__main__":
    main(sys.argv[1])
