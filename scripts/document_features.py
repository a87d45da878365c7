"""Write docs/reference/features.md from the catalogue: python scripts/document_features.py"""

from pathlib import Path

from wristsleep.features.catalogue import FAMILIES, FEATURES, SIGNAL_NAMES, WINDOW_NAMES

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "features.md"

INTRODUCTION = """\
<!-- Written by scripts/document_features.py from wristsleep/features/catalogue.py. -->
# Features

`extract` computes {count} features for every 30 s epoch. A feature's name is its family and its
window, such as `heart_rmssd_5min`; windows are centred on the epoch. A family without windows is
one feature.

- A feature that the input cannot support is missing (NaN). So is one whose window is less than
  half covered, except `heart_rate_mean`, `heart_rate_excess` and `heart_calm_*`, which need one
  sample.
- Heart rate is a mean per 5 s, from the beats where there are any. Its level is bridged across gaps
  of up to 75 s, and its variation across gaps of up to 20 s.
- Successive differences are taken only between consecutive beats that both passed screening.
- Power comes from a Hann-tapered periodogram, on windows that hold at least two cycles of the
  band's lowest frequency. Intervals are interpolated cubically to 2 Hz, across gaps of up to 4 s.
- Motion is taken per 15 s block, as [Signals](../methods/signals.md) defines it. The *typical
  movement at rest* is the recording's median count among moving blocks in quiet surroundings, which
  makes those features independent of the device's scale.
- Times since and till an event stop at 60 min.
- By default, models take the logarithm of the families marked *log*. Stored values are not changed.
"""

OTHER_COLUMNS = """\
## Other columns of a features file

| Column | Contents |
|---|---|
| `epoch`, `time` | The epoch's number from 0, and its start as the input wrote it |
| `reference`, `reference_scored` | The PSG's stage in four classes, and as it was scored |
| `trace_bpm_0` to `_5` | Heart rate in each 5 s of the epoch |
| `trace_counts_0`, `_1` | Counts in each 15 s |
| `trace_axes_0` to `_5` | x, y and z in the first 15 s, and in the second |
| `trace_breath_regularity` | Regularity of breathing, from the beats; absent from files of 0.1.0 |
| `quality_heart`, `quality_beats`, `quality_motion` | The share that each signal covers |
| `quality_off_wrist` | The share spent off the wrist |
"""


def page() -> str:
    """Return the whole page."""
    parts = [INTRODUCTION.format(count=len(FEATURES))]
    for signal, families in FAMILIES.items():
        count = sum(feature.needs == signal for feature in FEATURES.values())
        lines = [f"## From {SIGNAL_NAMES[signal]} ({count})\n"]
        lines += ["| Family | Windows | Unit | Meaning |", "|---|---|---|---|"]
        for family in families:
            windows = " ".join(WINDOW_NAMES[window_s] for window_s in family.windows_s)
            unit = family.unit + ("" if family.log_offset is None else ", *log*")
            lines.append(f"| `{family.name}` | {windows} | {unit} | {family.description} |")
        parts.append("\n".join(lines) + "\n")
    return "\n".join([*parts, OTHER_COLUMNS])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
