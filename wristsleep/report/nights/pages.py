"""The report of `stage`. The number of its figures is bounded, however many nights there are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import pandas as pd
from matplotlib.figure import Figure as Drawing

from wristsleep.core.settings import Settings
from wristsleep.core.settings.people import PeopleSettings
from wristsleep.core.validity import describe_exclusions
from wristsleep.report.nights import figures
from wristsleep.report.nights.layout import (
    NightRow,
    exclusions,
    night_cells,
    night_name,
    people_cells,
    person_name,
    remarks,
)
from wristsleep.report.nights.text import zone_caution
from wristsleep.report.page import (
    PREDICTED_STAGES,
    Block,
    Facts,
    Figure,
    Fold,
    Page,
    PageTable,
    Section,
    Text,
    notebook_view,
    number,
    shortened,
)
from wristsleep.staging.track import Track

MOST_NIGHTS = 60
"""The most nights drawn in detail."""
MOST_OVERVIEWS = 30
"""The most people whose days are drawn."""
MOST_DAYS = 100
"""The most rows of one overview."""
MOST_PEOPLE = 1000
_OPEN_PEOPLE = 3
"""With more than this, each person's part of the page starts folded."""

_UNITS = "Minutes, and efficiency in per cent."
_KEY = (
    f"{_UNITS} Brackets hold a 90% interval for what PSG would have given. A night is named by its "
    "date and the day of waking; * marks a free day. In the figures of single nights, dotted lines "
    "bound the time in bed, and data are green where complete, orange where partial, grey where "
    "missing and black where the device was off the wrist."
)


@dataclass(frozen=True, eq=False)
class _Person:
    row: NightRow
    tracks: Sequence[Track]
    nights: pd.DataFrame

    @property
    def urgency(self) -> tuple[bool, int]:
        """Sorts first those without a valid night, and then those with most nights left out."""
        return self.row["valid_nights"] > 0, -self.row["invalid_nights"]


def nights_page(
    tracks: Sequence[Track],
    nights: pd.DataFrame,
    people: pd.DataFrame,
    recordings: pd.DataFrame,
    settings: Settings,
    model_name: str,
) -> Page:
    """Return the report on staged recordings, from the tables that are written beside it."""
    persons = sorted(_persons(tracks, nights, people), key=lambda person: person.urgency)
    sections = [
        Section("Needs a look", _doubts(nights, people, recordings)),
        Section("People", _people(nights, people)),
        Section("Person by person", _folds(persons, tracks, nights, settings.people)),
        Section("Messages", _messages(recordings[recordings["status"] == "ok"], "Messages.")),
    ]
    lead = _lead(people)
    if caution := zone_caution(tracks, settings.reading.timezone):
        lead.append(Text(caution))
    return Page("Sleep stages", sections, f"Model: {model_name}", lead)


def staging_view(nights: pd.DataFrame, recordings: pd.DataFrame) -> str:
    """Return what a notebook shows of staged recordings."""
    caption = f"Sleep periods: {len(nights):,}. {_UNITS} Brackets hold 90% intervals."
    table = PageTable("", night_cells(nights), caption, most_rows=20)
    return notebook_view(table, *_messages(recordings, "Messages."))


def staging_figure(
    tracks: Sequence[Track], nights: pd.DataFrame, night: int | None, settings: PeopleSettings
) -> Drawing:
    """Return the figure of one sleep period, by its position, or else the overview."""
    if night is None:
        return figures.overview.figure(*next(_overviews(tracks, settings)))
    track, period = _periods(tracks)[night]
    return figures.night.figure(track, period, _title(track, nights.iloc[night].to_dict()))


def _lead(people: pd.DataFrame) -> list[Block]:
    facts: list[tuple[str, ...]] = [
        ("People", number(people["subject"].nunique())),
        ("Valid nights", number(people["valid_nights"].sum())),
        ("Nights left out", number(people["invalid_nights"].sum())),
        ("Naps", number(people["naps"].sum())),
    ]
    if people["valid_nights"].any():
        among = "median of people's means"
        facts += [
            ("Total sleep", _duration(people["tst_min_mean"].median()), among),
            ("Efficiency", f"{people['efficiency_pct_mean'].median():.0f}%", among),
        ]
    return [Facts(facts), PREDICTED_STAGES]


def _doubts(nights: pd.DataFrame, people: pd.DataFrame, recordings: pd.DataFrame) -> list[Block]:
    failed = recordings[recordings["status"] == "failed"]
    blocks = _messages(failed, f"{len(failed)} could not be staged.")
    if len(empty := people[people["valid_nights"] == 0]):
        names = ", ".join(map(person_name, empty.to_dict("records")))
        blocks.append(Text(f"No valid night: {names}.", "warning"))
    if len(flagged := nights[(nights["flags"] != "") | ~nights["valid"]]):
        rows = flagged.sort_values("valid", kind="stable").to_dict("records")
        names_of = ("subject", "recording", *(["device"] if flagged["device"].any() else []))
        table = pd.DataFrame(
            {name.capitalize(): [row[name] for row in rows] for name in names_of}
            | {"Night": list(map(night_name, rows)), "Notes": list(map(remarks, rows))}
        )
        caption = f"Flagged periods. {describe_exclusions(exclusions(nights))}"
        blocks.append(PageTable("", table, caption))
    return blocks


def _people(nights: pd.DataFrame, people: pd.DataFrame) -> list[Block]:
    if nights.empty:
        return [Text("No sleep period was found. If there was one, give its times in a diary.")]
    caption = f"Means of the valid nights. {_UNITS} people.csv has every measure."
    blocks: list[Block] = [PageTable("", people_cells(people), caption, most_rows=MOST_PEOPLE)]
    if people["tst_min_mean"].count() >= 10:
        blocks.insert(0, Figure("", figures.distributions(people), "Each person's mean."))
    return blocks


def _messages(recordings: pd.DataFrame, caption: str) -> list[Block]:
    noted = recordings[recordings["message"] != ""]
    names = ["recording", *(["device"] if noted["device"].any() else []), "message"]
    return (
        [PageTable("", noted[names].rename(columns=str.capitalize), caption)] if len(noted) else []
    )


def _persons(tracks: Sequence[Track], nights: pd.DataFrame, people: pd.DataFrame) -> list[_Person]:
    own: dict[str, list[Track]] = defaultdict(list)
    positions: dict[str, list[int]] = defaultdict(list)
    first = 0
    for track in tracks:
        features = track.features
        name = person_name({**features.covariates, "subject": features.subject})
        own[name].append(track)
        positions[name] += range(first, first + len(track.periods))
        first += len(track.periods)
    rows = {person_name(row): row for row in people.to_dict("records")}
    return [_Person(rows[name], own[name], nights.iloc[positions[name]]) for name in own]


def _folds(
    persons: Sequence[_Person],
    tracks: Sequence[Track],
    nights: pd.DataFrame,
    settings: PeopleSettings,
) -> list[Block]:
    periods, drawn = _periods(tracks), _most_telling(persons)
    folds: list[Block] = []
    for rank, person in enumerate(persons[:MOST_PEOPLE]):
        blocks = _nights_table(person.nights, settings)
        if rank < MOST_OVERVIEWS:
            blocks += [
                Figure("", figures.overview(*o)) for o in _overviews(person.tracks, settings)
            ]
            for track in islice((track for track in person.tracks if not track.periods), 2):
                title = f"{_name(track)}: no sleep period"  # It is drawn whole, to show why.
                blocks.append(
                    Figure("", figures.night(track, slice(0, len(track.features)), title))
                )
        for position in sorted(drawn.intersection(person.nights.index)):
            track, period = periods[position]
            title = _title(track, nights.iloc[position].to_dict())
            blocks.append(Figure("", figures.night(track, period, title)))
        folds.append(Fold(_headline(person.row), blocks, len(persons) <= _OPEN_PEOPLE))
    key = _KEY
    if len(nights) > MOST_NIGHTS or len(persons) > MOST_OVERVIEWS:
        key += (
            f" Only {MOST_NIGHTS} nights and the days of {MOST_OVERVIEWS} people are drawn, the "
            "doubtful ones first: stage a recording alone to see its own."
        )
    return [Text(key), *folds] if folds else []


def _most_telling(persons: Sequence[_Person]) -> set[int]:
    """Return the positions of the nights to draw: flagged ones, and then person by person."""
    every = [
        (valid and not flags, position)
        for person in persons
        for position, valid, flags in person.nights[["valid", "flags"]].itertuples()
    ]
    every.sort(key=lambda night: night[0])
    return {position for _, position in every[:MOST_NIGHTS]}


def _nights_table(nights: pd.DataFrame, settings: PeopleSettings) -> list[Block]:
    if nights.empty:
        return []
    cells = night_cells(nights)
    cells.loc[nights["weekday"].isin(settings.free_days).to_numpy(), "Night"] += " *"
    return [PageTable("", cells, most_rows=2 * MOST_DAYS)]


def _overviews(
    tracks: Sequence[Track], settings: PeopleSettings
) -> Iterator[tuple[list[figures.Day], bool]]:
    """Yield the days that have dates, and then those that have none."""
    for dated in (True, False):
        alike = (track for track in tracks if track.features.clock.is_dated == dated)
        days = (
            day
            for track in alike
            for day in figures.days_of(track, _name(track) if len(tracks) > 1 else "", settings)
        )
        if shown := list(islice(days, MOST_DAYS)):
            yield shown, dated


def _periods(tracks: Sequence[Track]) -> list[tuple[Track, slice]]:
    """Return the period of each row of the nights."""
    return [(track, period.epochs) for track in tracks for period in track.periods]


def _headline(person: NightRow) -> str:
    parts = [f"valid nights {person['valid_nights']}"]
    if person["valid_nights"]:
        parts.append(f"mean sleep {_duration(person['tst_min_mean'])}")
    if person["invalid_nights"]:
        parts.append(f"left out {person['invalid_nights']}")
    return f"{person_name(person)}: {', '.join(parts)}"


def _title(track: Track, night: NightRow) -> str:
    slept: str = "" if pd.isna(night["tst_min"]) else f"{_duration(night['tst_min'])} asleep"
    when = f"period {night['period']}" + ("" if pd.isna(night["date"]) else f", {night['date']}")
    return f"{_name(track)}, {when}: {', '.join(filter(None, (slept, remarks(night))))}"


def _name(track: Track) -> str:
    features = track.features
    return " ".join(shortened(part) for part in (features.recording, features.device) if part)


def _duration(minutes: float) -> str:
    return "unknown" if pd.isna(minutes) else "{} h {:02} min".format(*divmod(round(minutes), 60))
