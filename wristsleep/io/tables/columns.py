"""The usual names of columns, and the units that headers state."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from wristsleep.core.errors import UsageError

UNITS = {
    "time": {
        **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
        **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e3),
        **dict.fromkeys(("us", "μs", "micros", "microseconds"), 1e6),
        **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e9),
        **dict.fromkeys(("min", "mins", "minutes"), 1 / 60),
        **dict.fromkeys(("h", "hrs", "hours"), 1 / 3600),
    },
    "acceleration": {
        "g": 1.0,
        "mg": 1e3,
        **dict.fromkeys(("m/s2", "m/s^2", "m/s/s", "ms2", "ms-2", "mps2"), 9.80665),
        "m/s\ufffd": 9.80665,  # An EDF header with the ² of a Windows code page.
    },
}
"""How many of each unit make one second, or one g."""

_OTHER_UNITS = ("bpm", "utc", "counts", "a.u.", "au", "-", "%", "years", "unit", "units")
ALL_UNITS = frozenset((*UNITS["time"], *UNITS["acceleration"], *_OTHER_UNITS))


def _axis(letter: str) -> str:
    sensors = ("a", "acc", "accel", "acceleration", "accelerometer")
    names = [letter, f"{letter}axis", f"axis{letter}"]
    return " ".join(names + [f"{word}{letter} {letter}{word}" for word in sensors])


_NAMES = {
    "time": "recordingonset time timestamp datetime unixtime unixtimestamp timestampunix epochtime "
    "t ts times timestamps onset starttime start clocktime localtime elapsed elapsedtime "
    "secondselapsed unix headertimestamp startdate begin from "
    "seconds sec beattime heurededebut heure temps startzeit anfangszeit zeit uhrzeit "
    "horadeinicio hora tiempo oradiinizio ora begintijd starttijd tijd",
    "date": "date datum fecha",
    "x": _axis("x"),
    "y": _axis("y"),
    "z": _axis("z"),
    "counts": "counts count activitycounts activitycount activity",
    "ppg": "ppg bvp pleth ppggreen greenppg green ppg0 ppg1 ppgraw rawppg ppgsignal ppgir ppgred",
    "interval": "interval ibi rr rri rrinterval rrintervals ppi ppinterval nn intervals",
    "bpm": "bpm heartrate hr pulserate pulse beatsperminute",
    "recording": "recording recordingid record",
    "subject": "subject subjectid participant participantid",
    "device": "device",
    "period": "period",
    "epoch": "epoch epochnumber epochno",
    "stage": "stage sleepstage stages stagehum hypnogram stadium schlafstadium stade "
    "stadedesommeil fase estadio stadio slaapstadium",
    "event": "event trialtype description annotation class label evenement ereignis evento "
    "gebeurtenis value",
    "reference": "reference",
    "duration": "duration dur length duree dauer duracion durata duur",
    "start": "start bedtime inbed lightsoff lightsout starttime",
    "end": "end stop endtime stoptime outofbed risetime getup getuptime waketime wakeuptime "
    "enddate to offset lightson heuredefin endzeit horadefin oradifine eindtijd",
}
"""For each role, the names that fill it, best first, as `plain_name` writes them."""

_BRACKETED = re.compile(r"(.*?)\s*[\[(](?:in )?([^\[\]()]*)[\])]")
_SUFFIXED = re.compile(r"(.+?)(?:[\s_](?i:in)|(?<=[a-z])In)?[\s_,]+([^\s_,]+)")


@lru_cache(maxsize=4096)
def plain_name(text: str) -> str:
    """Return a name without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


def plain_unit(text: str) -> str:
    """Return a unit without case, spaces or brackets."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split()).strip("[]()")


@lru_cache(maxsize=4096)
def name_and_unit(header: str) -> tuple[str, str]:
    """Split a header such as `Time [ms]`, `durationInMs` or `acc_x_mg`."""
    header = unicodedata.normalize("NFKC", header[:200]).strip()
    if match := _BRACKETED.fullmatch(header):
        return plain_name(match[1]), plain_unit(match[2])
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]+$)", " ", re.sub(r"(?i)_m_s2$", " m/s2", header))
    if (match := _SUFFIXED.fullmatch(spaced)) and plain_unit(match[2]) in ALL_UNITS:
        return plain_name(match[1]), plain_unit(match[2])
    return plain_name(header), ""


def names_of(roles: Iterable[str], mapped: Mapping[str, str]) -> set[str]:
    """Return every plain name that would fill one of the roles."""
    return {name for role in roles for name in _candidates(role, mapped)}


def find_column(headers: Sequence[str], role: str, mapped: Mapping[str, str]) -> str | None:
    """Return the header that fills a role; any other word is taken as a name in any case."""
    if mapped.get(role, role) in headers:
        return mapped.get(role, role)
    taken = {plain_name(name) for other, name in mapped.items() if other != role}
    free = [header for header in reversed(headers) if header and plain_name(header) not in taken]
    by_name = {name_and_unit(header)[0]: header for header in free}
    by_name |= {plain_name(header): header for header in free}
    return next((by_name[name] for name in _candidates(role, mapped) if name in by_name), None)


def per_unit(unit: str, quantity: str) -> float:
    """Return how many of a configured unit, such as `ms` or `1/64 g`, make one s or one g."""
    known = UNITS[quantity]
    fraction = re.fullmatch(r"(?:1/([1-9]\d{0,11}))?(.*)", plain_unit(unit))
    if not fraction or fraction[2] not in known:
        raise UsageError(
            f"'reading.units' has no unit of {quantity} '{unit}'. Choose from {', '.join(known)}, "
            f"or a fraction such as '1/64 {next(iter(known))}'."
        )
    return known[fraction[2]] * int(fraction[1] or 1)


def _candidates(role: str, mapped: Mapping[str, str]) -> list[str]:
    usual = _NAMES[role].split() if role in _NAMES else [plain_name(role)]
    return [plain_name(mapped[role]), *usual] if role in mapped else usual
