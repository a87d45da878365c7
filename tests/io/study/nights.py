"""Known nights of heart rate and movement, to alter and to put in folders."""

import numpy as np
import pandas as pd

from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.study.reader import find_recordings, read_recording

START_S = pd.Timestamp("2024-05-01 22:30").timestamp()
DAY_S = 86_400


def heart_rate(seed, start_s=START_S, hours=4, step_s=10):
    """Return a rate that wanders about a level of the person's own."""
    random, rows = np.random.default_rng(seed), int(hours * 3600 / step_s)
    wander = np.convolve(random.normal(0, 0.6, rows + 29), np.ones(30), "valid")
    bpm = (52 + 11 * (seed % 4) + wander).round()
    return pd.DataFrame({"time": start_s + step_s * np.arange(rows), "bpm": bpm})


def motion(seed, start_s=START_S, hours=4):
    """Return counts that are mostly 0, in bursts."""
    random, rows = np.random.default_rng(seed), int(hours * 120)
    moving = np.convolve(random.random(rows + 3) < 0.04, np.ones(4), "valid") > 0
    counts = (moving * random.exponential(80, rows)).round()
    return pd.DataFrame({"time": start_s + 30 * np.arange(rows), "counts": counts})


def text_of(content, name=""):
    sep = "\t" if name.endswith(".tsv") else ","
    return content if isinstance(content, str) else content.to_csv(index=False, sep=sep)


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text_of(content, name))
    return folder


def recordings(path, **settings):
    """Return what is read at a path, by name."""
    reading = ReadingSettings(**settings)
    return {each.name: read_recording(each, reading) for each in find_recordings(path, reading)}


def rates(path):
    """Return each recording's subject and heart rates, by its name."""
    return {
        name: (each.subject, *(wrist.heart_rate.bpm.tolist() for wrist in each.wrists))
        for name, each in recordings(path).items()
    }
