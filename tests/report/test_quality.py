import json
import re

import numpy as np
import pandas as pd

from wristsleep.core.clock import Clock
from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.report.quality.detail import quality_detail
from wristsleep.report.quality.pages import MOST_DRAWN, quality_report
from wristsleep.signals.alignment import Alignment


def recording(name, heart=1.0, slip=0, aligned=True):
    """Return a row and a detail of 8 h. In the second half, the wrist is `slip` steps late."""
    ecg = np.random.default_rng(0).normal(60, 3, 2880)
    wrist = np.append(ecg[:1440], np.roll(ecg[1440:], slip))
    covered = (np.arange(960) < 960 * heart).astype(float)
    columns = {
        "time": 30.0 * np.arange(960),
        "heart_rate_mean_30s": np.where(covered, wrist[::3], np.nan),
        **dict.fromkeys(("quality_heart", "quality_beats"), covered),
        **dict.fromkeys(("quality_motion", "quality_off_wrist"), np.zeros(960)),
    }
    alignment = Alignment(3, 20, 0.9, True, 0, Clock(), 10.0 * np.arange(2880), ecg, wrist)
    detail = quality_detail(EpochFeatures(name, name, columns), alignment if aligned else None)
    clock = (3, 20, 0.9) if aligned else [np.nan] * 3
    row = {"recording": name, "device": "", "status": "ok", "message": "", "epochs": 960}
    row |= dict(zip(("offset_s", "drift_ppm", "alignment_score"), clock, strict=True))
    return row | {"coverage": heart}, json.loads(json.dumps(detail, allow_nan=False))


def report(recordings):
    rows, details = zip(*recordings, strict=True)
    return quality_report(pd.DataFrame(rows), details)


def headings(html):
    return re.findall(r'<text y="15"[^>]*>([^<]*)(?:<tspan[^>]*>⚠ ([^<]*))?', html)


def test_the_match_falls_where_the_clock_slipped():
    match = recording("a", slip=3)[1]["courses"]["match"]
    assert min(match[:8]) > 95
    assert max(match[8:]) < 20


def test_doubtful_recordings_are_drawn_first_and_say_why():
    html = report([recording("<b>x</b>"), recording("slip", slip=3), recording("gap", heart=0.5)])
    assert headings(html) == [
        ("gap", "low coverage, few pulses"),
        ("slip", "poor match in part"),
        ("&lt;b&gt;x&lt;/b&gt;", ""),
    ]


def test_a_large_study_gives_a_small_report_that_still_shows_its_bad_recording():
    html = report([*[recording("good")] * 2000, recording("bad", heart=0.3)])
    assert (len(headings(html)), headings(html)[0][0]) == (MOST_DRAWN, "bad")
    assert len(html) < 2e6


def test_studies_that_failed_or_had_no_ecg_still_get_a_report():
    row, detail = recording("a", heart=0.0, aligned=False)
    assert "Match</text>" not in report([(row, detail)])
    failed = dict.fromkeys(row) | {"recording": "b", "device": "", "status": "failed"}
    html = report([(failed | {"message": "ppg.csv is empty."}, None)])
    assert "ppg.csv is empty." in html
    assert not re.search(r"\bnan\b", html)
