"""`compare` and `summarize` beside YASA, and how they grow with the study."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.harness import Row, best_time, data, process, scratch, wristsleep

from wristsleep.pipeline.compare import compare
from wristsleep.pipeline.summarize import summarize

FOUR_CLASSES = {"W": "Wake", "N1": "Light", "N2": "Light", "N3": "Deep", "REM": "REM"}


def study(nights: int) -> pd.DataFrame:
    """Return real hypnograms, two to a subject, with a made-up tracker that is late and errs."""
    scored = pd.read_csv(data() / "hypnograms/sleep-edf-healthy.csv.gz")
    scored = scored.assign(reference=scored["stage"].map(FOUR_CLASSES).fillna("Wake"))
    real = [night[["time", "reference", "age", "sex"]] for _, night in scored.groupby("recording")]
    rng = np.random.default_rng(0)
    parts = []
    for number in range(nights):
        night = real[number % len(real)]
        stage = np.roll(night["reference"].to_numpy(), rng.integers(1, 20))
        wrong = rng.random(len(stage) // 10 + 1).repeat(10)[: len(stage)] < 0.2
        names = {"recording": f"n{number}", "subject": f"s{number // 2}"}
        parts.append(night.assign(**names, stage=np.where(wrong, "Light", stage)))
    return pd.concat(parts, ignore_index=True)


def beside_yasa(job: str, size: str, ours_s: float, peer_job: str, source: Path) -> Row:
    """Return a row with YASA's time for its smaller share of the same work."""
    script = Path(__file__).with_name("_yasa_validation.py")
    peer = process(
        sys.executable,
        script,
        peer_job,
        source,
        source.with_name("yasa"),
        repeats=3 if peer_job == "summarize" else 1,
    )
    return Row(
        job,
        size,
        ours_s,
        peer.wall_s,
        "YASA",
        target=5 if (peer_job, size) == ("summarize", "2,000 nights") else 2,
    )


def run() -> Iterator[Row]:
    """Time whole processes on three sizes of study, and the API on the middle one."""
    whole = {}
    with scratch() as folder:
        source, out = folder / "epochs.csv", folder / "out"
        for nights in (14, 200, 2000):
            table, size = study(nights), f"{nights:,} nights"
            table.to_csv(source, index=False)
            usage = wristsleep("summarize", source, "-o", folder / "nights.csv", repeats=3)
            yield beside_yasa("`summarize`", size, usage.wall_s, "summarize", source)
            if nights < 2000:
                usage = wristsleep("compare", source, "-o", out, "--no-report")
                yield beside_yasa("`compare --no-report`", size, usage.wall_s, "compare", source)
            whole[nights] = wristsleep("compare", source, "-o", out)
            yield beside_yasa("`compare`", size, whole[nights].wall_s, "report", source)
        growth = whole[2000].wall_s / whole[200].wall_s
        yield Row("`compare`, growth in time", "2,000 over 200 nights", growth, limit=12, unit="×")
        report_mb = (out / "report.html").stat().st_size / 1e6
        yield Row("`compare`, report size", size, report_mb, limit=10, unit="MB")
        yield Row("`compare`, peak memory", size, whole[2000].peak_mb, unit="MB")
    table = study(200)
    yield Row("`summarize()` on a DataFrame", "200 nights", best_time(lambda: summarize(table)))
    yield Row("`compare()` on a DataFrame", "200 nights", best_time(lambda: compare(table)))
