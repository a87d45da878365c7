"""Whether a table's rows can be one recording, and which columns tell several apart."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Floats, Ints, runs
from wristsleep.core.covariates import spelling
from wristsleep.core.limits import DAY_S
from wristsleep.io.tables.columns import plain_name

_PERSON = (
    "u?subj(ect)?|sub|participant|patient(en)?|person|user|individual|volunteer|wearer|"
    "respondent|proband(in|en)?|teilnehmer(in)?|sujet|sujeto|paciente|participante|soggetto|"
    "deelnemer|animal"
)
_NUMBER = "id|ids|identifier|no|nr|num|number|code|name|key"
_PERSON_HEADER = re.compile(
    rf"({_NUMBER})?({_PERSON})({_NUMBER})?|(p|pt|pp|s|u|study)id|seqn|mrn|pp|pseudonym"
)
_VAGUE_HEADER = re.compile(r"id|identifier|name|who|initials|(record|case)id")
_PERSON_NAME = re.compile(rf"({_PERSON}|p|pt|pp|id)\d+")
_OCCASION = re.compile(
    r"(visit|vis|v|ses|session|night|nacht|nuit|n|day|d|week|wk|w|month|t|tp|timepoint|wave|phase|"
    r"period|run|trial|recording|date|occasion|condition|baseline|bl|screening|adaptation|pre|post|"
    r"followup|fu|placebo|drug|treatment|intervention|washout|recovery)"
    rf"({_NUMBER})?\d*|(19|20)\d{{4,}}(t\d+)?"
)

_JITTER_S = 30.0
"""A step back of less than an epoch is untidy logging."""
_FEWEST_ROWS = 10
_FEWEST_TURNS = 6
_PAUSE_S, _LONG_PAUSE_S = 600.0, 4 * 3600.0
_CLOCK_CHANGE_S = 3900.0
"""An overlap of an hour is a clock that was put back, rather than a second person."""


def is_person_header(header: str, vague: bool = True) -> bool:
    """Tell whether a column is named for people. `id` and `name` are `vague`."""
    name = plain_name(header)
    return bool(_PERSON_HEADER.fullmatch(name) or (vague and _VAGUE_HEADER.fullmatch(name)))


def is_person_name(name: str) -> bool:
    """Tell whether a name numbers a person, as `P01` and `sub-07` do."""
    return bool(_PERSON_NAME.fullmatch(plain_name(name)))


def is_occasion(name: str) -> bool:
    """Tell whether a name is that of a visit, such as `night`, `visit2`, `ses-pre` or a date."""
    words = re.split(r"[\s_-]+", name.casefold())
    return bool(_OCCASION.fullmatch(plain_name(name))) or words[0] in ("ses", "session", "visit")


def same_people(names: Iterable[str]) -> dict[str, str]:
    """Return the first spelling of each name, of those that differ only in case or spaces."""
    first: dict[str, str] = {}
    return {name: first.setdefault(spelling(name), name) for name in names}


def overlap_row(time_s: Floats, values: NDArray[Any]) -> int | None:
    """Return the first row of a run that covers the time of earlier rows, with other values.

    That is a second person, or a clock that stepped back or restarted. Rows that are repeated,
    late, shuffled or in falling order are not.
    """
    steps_s = np.diff(time_s)
    falls, rises = np.count_nonzero(steps_s < 0), np.count_nonzero(steps_s > 0)
    if not falls or min(falls, rises) > 0.2 * len(steps_s):
        return None
    back = (steps_s if falls > rises else -steps_s) > _JITTER_S
    values = values.reshape(len(values), -1)
    if not back.any() or _is_sorted_by(values[:, 0], back):
        return None
    run = np.append(0, np.cumsum(back))
    order = np.lexsort((*values.T, time_s))
    order = order[_differs_from_last(time_s[order], values[order])]
    one, other = np.sort([run[order[:-1]], run[order[1:]]], axis=0)
    pairs, turns = np.unique((other * len(run) + one)[one != other], return_counts=True)
    later = pairs[turns >= _FEWEST_TURNS] // len(run)
    return int(np.searchsorted(run, later[0])) if len(later) else None


def separating_columns(
    columns: Mapping[str, tuple[Sequence[str], Ints]],
    time_s: Floats,
    is_mixed: Callable[[Ints], bool],
    values: Floats | None = None,
) -> list[str]:
    """Return the headers of the columns that split a table into recordings; often none.

    Each column is its different texts, and which of them each row holds. `is_mixed` tells whether
    some rows cannot be one recording. `values` are given for a signal that changes smoothly.

    A column of people's ids splits the table if it changes where the times break off, or if its
    people take turns. Any other column does so only if it resolves an overlap.
    """
    usable = {
        header: codes
        for header, (texts, codes) in sorted(columns.items(), key=lambda entry: len(entry[1][0]))
        if 1 < len(texts) <= max(len(codes) / _FEWEST_ROWS, 2 * is_person_header(header, False))
    }
    people = [h for h in usable if is_person_header(h) or all(map(is_person_name, columns[h][0]))]
    chosen: list[str] = []
    groups: list[Ints] = [np.arange(len(time_s))]
    for header in sorted(people, key=lambda header: not is_person_header(header, vague=False)):
        pause_s = _PAUSE_S if is_person_header(header) else _LONG_PAUSE_S
        codes = usable[header]
        if _changes_at_breaks(codes, time_s, pause_s) or _take_turns(codes, time_s, values):
            chosen, groups = [header], list(rows_by_code(codes))
            break
    mixed = [rows for rows in groups if is_mixed(rows)] if usable.keys() - chosen else []
    for header in (header for header in usable if mixed and header not in chosen):
        if all(_resolves(usable[header], rows, time_s, is_mixed, values) for rows in mixed):
            return [*chosen, header]
    return chosen


def rows_by_code(codes: Ints) -> Iterator[Ints]:
    """Yield the positions of each code, in rising order of the codes."""
    rising = (codes[1:] >= codes[:-1]).all()
    order = np.arange(len(codes)) if rising else np.argsort(codes, kind="stable")
    for start, end in zip(*runs(codes if rising else codes[order]), strict=True):
        yield order[start:end]


def _is_sorted_by(column: NDArray[Any], back: NDArray[np.bool_]) -> bool:
    rising, falling = (column[1:] >= column[:-1]).all(), (column[1:] <= column[:-1]).all()
    return bool((rising or falling) and back.sum() > 2)


def _differs_from_last(time_s: Floats, values: NDArray[Any]) -> NDArray[np.bool_]:
    known = (values[1:] == values[1:]) | (values[:-1] == values[:-1])  # NaN equals NaN here.
    other = ((values[1:] != values[:-1]) & known).any(axis=1)
    return np.append(True, other | (time_s[1:] != time_s[:-1]))


def _changes_at_breaks(codes: Ints, time_s: Floats, pause_s: float) -> bool:
    """Tell whether the column changes where the time steps back or pauses, and seldom elsewhere."""
    steps_s = np.diff(time_s)
    if np.count_nonzero(steps_s < 0) > 0.8 * len(steps_s):
        steps_s = -steps_s
    steps_s = steps_s[codes[1:] != codes[:-1]]
    if not 0 < len(steps_s) <= max(1, len(codes) / _FEWEST_ROWS):
        return False
    return bool(np.mean((steps_s < -_JITTER_S) | (steps_s > pause_s)) >= 0.5)


def _take_turns(codes: Ints, time_s: Floats, values: Floats | None) -> bool:
    """Tell whether each code has a signal of its own, and is not a label on one signal."""
    order = np.argsort(time_s, kind="stable")
    codes, time_s = codes[order], time_s[order]
    changes = codes[1:] != codes[:-1]
    if changes.sum() < _FEWEST_TURNS or not _are_side_by_side(codes, time_s):
        return False
    if not _overlap_widely(list(rows_by_code(codes)), time_s):
        return False
    own = np.argsort(codes, kind="stable")
    within = codes[own][1:] == codes[own][:-1]
    steps_s, own_steps_s = np.diff(time_s), np.diff(time_s[own])[within]
    if values is not None:
        jumps = np.nansum(np.abs(np.diff(values[order], axis=0)))
        own_jumps = np.nansum(np.abs(np.diff(values[order][own], axis=0))[within])
        if not 0.9 * jumps <= own_jumps <= 1.1 * jumps and (own_jumps < jumps or steps_s.all()):
            return bool(own_jumps < jumps)

    def is_regular(steps_s: Floats) -> bool:
        usual_s = np.median(steps_s)
        return bool(usual_s > 0 and np.mean(np.abs(steps_s - usual_s) < 0.02 * usual_s) > 0.8)

    repeated = np.mean(steps_s[changes] == 0) > 0.2 and np.mean(own_steps_s == 0) < 0.05
    return bool(repeated) or (is_regular(own_steps_s) and not is_regular(steps_s))


def _are_side_by_side(codes: Ints, time_s: Floats) -> bool:
    """Tell whether each code is there throughout its span, as a zone of heart rate is not."""
    cells = np.unique(time_s // _PAUSE_S, return_inverse=True)[1]
    present = [np.unique(cells[rows]) for rows in rows_by_code(codes)]
    return sum(map(len, present)) > 0.9 * sum(own[-1] - own[0] + 1 for own in present)


def _resolves(
    codes: Ints,
    rows: Ints,
    time_s: Floats,
    is_mixed: Callable[[Ints], bool],
    values: Floats | None,
) -> bool:
    codes, time_s = codes[rows], time_s[rows]
    groups = list(rows_by_code(codes))
    if not _overlap_widely(groups, time_s) or not (
        _changes_at_breaks(codes, time_s, _PAUSE_S)
        or _take_turns(codes, time_s, None if values is None else values[rows])
    ):
        return False
    return bool(np.mean([is_mixed(rows[own]) for own in groups]) < 0.2)  # Those fail alone.


def _overlap_widely(groups: Sequence[Ints], time_s: Floats) -> bool:
    """Tell recordings of one time from stretches that carry on where another ends."""
    first_s, last_s = np.array(sorted((time_s[own].min(), time_s[own].max()) for own in groups)).T
    shared_s = np.minimum(np.maximum.accumulate(last_s)[:-1], last_s[1:]) - first_s[1:]
    whole_s = min(last_s.max() - first_s[0], DAY_S)
    ended = np.searchsorted(np.sort(last_s), [first_s, first_s - 4 * _JITTER_S])
    if np.mean(ended[0] > ended[1]) > 0.25:
        return False
    return bool((shared_s > min(_CLOCK_CHANGE_S, whole_s / 2)).any())
