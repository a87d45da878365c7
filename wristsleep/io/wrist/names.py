"""What the name of a file says about the signal in it, and about whose it is."""

import re

from wristsleep.io.tables.columns import plain_name

USUAL_FILES = {
    **dict.fromkeys(("accel", "acc", "acceleration", "accelerometer"), "acceleration"),
    "motion": "motion",
    "ppg": "ppg",
    "beats": "beats",
    "heartrate": "heart_rate",
}
"""The signal that a file of each name holds, by `plain_name`."""

_WORDS = {
    **USUAL_FILES,
    **dict.fromkeys(("hr", "bpm", "pulse"), "heart_rate"),
    **dict.fromkeys(("rr", "rri", "ibi", "ppi", "intervals"), "beats"),
    **dict.fromkeys(("counts", "activity"), "motion"),
    "bvp": "ppg",
}
_SCORING = ("hypnogram", "psg", "labeledsleep", "labels", "stages", "scoring")
_WORD = re.compile(
    rf"(?i)(?<![a-z])(heart[ _-]rate|labeled[ _-]sleep|{'|'.join((*_WORDS, *_SCORING))})(?![a-z])"
)
_TABLE = re.compile(r"(?i)(.*?)([\d_ -]*)\.(csv|tsv|txt|parquet|xls[xm]?|ods)(\.gz)?")


def is_table(name: str) -> bool:
    """Tell whether a file is named as tables are."""
    return bool(_TABLE.fullmatch(name))


def usual_signal(name: str) -> str | None:
    """Return the signal that a name such as `ppg.csv.gz` or `ppg_2.csv` stands for."""
    table = _TABLE.fullmatch(name)
    return USUAL_FILES.get(plain_name(table[1])) if table else None


def mentioned_signal(name: str) -> str | None:
    """Return the signal in a name such as `46343_heartrate.txt`, if there is just one."""
    signals = {_WORDS.get(plain_name(word)) for word in _WORD.findall(name)}
    return signals.pop() if len(signals) == 1 else None


def without_signal(stem: str) -> str:
    """Return what is left of a name such as `anna_hr` or `heart_rate_101` to say whose it is."""
    return re.sub(r"([ _.-])[ _.-]+", r"\1", _WORD.sub("", stem)).strip(" _.-")
