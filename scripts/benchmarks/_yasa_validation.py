"""The nearest that YASA comes to `summarize` and `compare`.

python _yasa_validation.py summarize|compare|report EPOCHS.csv OUT
"""

import sys
from pathlib import Path

import pandas as pd
import yasa


def hypnograms(nights: list[pd.DataFrame], column: str) -> list[yasa.Hypnogram]:
    return [yasa.Hypnogram(night[column], n_stages=4, scorer=column) for night in nights]


def main(job: str, source: str, output: str) -> None:
    folder = Path(output)
    folder.mkdir(exist_ok=True)
    nights = [night for _, night in pd.read_csv(source).groupby("recording")]
    estimates = hypnograms(nights, "stage")
    if job == "summarize":
        pd.DataFrame([each.sleep_statistics() for each in estimates]).to_csv(folder / "nights.csv")
        return
    epochs = yasa.EpochByEpochAgreement(hypnograms(nights, "reference"), estimates)
    epochs.get_agreement().to_csv(folder / "agreement.csv")
    epochs.get_agreement_bystage().to_csv(folder / "stages.csv")
    epochs.get_confusion_matrix().to_csv(folder / "confusion.csv")
    measures = yasa.SleepStatsAgreement(epochs.get_sleep_stats())
    measures.summary(ci_method="param").to_csv(folder / "limits.csv")
    if job == "report":
        drawn = ["WAKE", "LIGHT", "DEEP", "REM", "TST", "SE", "SOL", "WASO"]
        measures.plot_blandaltman(drawn, ci_method="param").savefig(folder / "bland_altman.svg")


if __name__ == "__main__":
    main(*sys.argv[1:])
