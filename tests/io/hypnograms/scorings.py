"""One short night that passes midnight, as each scoring program would export it."""

from datetime import datetime, timedelta
from itertools import groupby

from wristsleep.core.stages import Stage

START = datetime(2024, 3, 14, 23, 57)
"""Of the PSG. The scoring starts two epochs later, and has a hole."""
CODES = [None, None, 0, 0, 1, 2, 2, None, 3, 4, 5, 5, 0]
STAGES = [Stage.WAKE, Stage.N1, Stage.N2, Stage.DEEP, Stage.DEEP, Stage.REM]
NIGHT = [Stage.UNSCORED if code is None else STAGES[code] for code in CODES]
ROWS = [(30 * epoch, code) for epoch, code in enumerate(CODES) if code is not None]
BOUTS = [
    (30 * epochs[0], 30 * len(epochs), code)
    for code, group in groupby(range(len(CODES)), CODES.__getitem__)
    if (epochs := list(group)) and code is not None
]
AASM = ["W", "N1", "N2", "N3", "N3", "R"]


def _at(seconds, form):
    return (START + timedelta(seconds=seconds)).strftime(form)


def _lines(*lines):
    return "\n".join(lines) + "\n"


_EMBLA = ["S0", "S1", "S2", "S3", "S4", "REM"]
_GERMAN = ["Wach", *(f"Stadium {n}" for n in range(1, 5)), "Rem"]
_NOX = "%d/%m/%Y %H:%M:%S"
_CONCEPTS = ["Wake", *(f"Stage {n} sleep" for n in range(1, 5)), "REM sleep"]
_EVENT = (
    "<ScoredEvent><EventType>{}</EventType><EventConcept>{}</EventConcept>"
    "<Start>{}</Start><Duration>{}</Duration></ScoredEvent>"
)
_ISO = "%Y-%m-%dT%H:%M:%S.%f"
_EMBLA_EVENT = (
    '<Event><Type dt:dt="string">{}</Type><StartTime>{}</StartTime><StopTime>{}</StopTime></Event>'
)

EXPORTS = {
    "table of stages": ("scoring.csv", _lines("time,stage", *(f"{s},{AASM[c]}" for s, c in ROWS))),
    "plain list": ("night.eannot", _lines(*("L" if c is None else AASM[c] for c in CODES))),
    "Profusion XML": (
        "night-profusion.xml",
        _lines(
            '<?xml version="1.0" encoding="UTF-8"?>',
            "<CMPStudyConfig><EpochLength>30</EpochLength><SleepStages>",
            *(f"<SleepStage>{9 if code is None else code}</SleepStage>" for code in CODES),
            "</SleepStages></CMPStudyConfig>",
        ),
    ),
    "NSRR XML": (
        "night-nsrr.xml",
        _lines(
            "<PSGAnnotation><EpochLength>30</EpochLength><ScoredEvents>",
            _EVENT.format("", "Recording Start Time", 0, 390),
            _EVENT.format("Arousals|Arousals", "Arousal|Arousal ()", 161.5, 4),
            *(_EVENT.format("Stages|Stages", f"{_CONCEPTS[c]}|{c}", s, d) for s, d, c in BOUTS),
            "</ScoredEvents></PSGAnnotation>",
        ),
    ),
    "RemLogic": (
        "night.txt",
        _lines(
            *("RemLogic Event Export", "Patient:\tDoe, Jane", "Recording Date:\t14/03/2024", ""),
            *("Events Included:", "MCAP-A1", "SLEEP-S0", "SLEEP-REM", ""),
            "Sleep Stage\tPosition\tTime [hh:mm:ss]\tEvent\tDuration[s]\tLocation",
            *(f"{AASM[c]}\tLeft\t{_at(s, '%H.%M.%S')}\tSLEEP-{_EMBLA[c]}\t30\tO1" for s, c in ROWS),
            "W\tLeft\t00.03.12\tMCAP-A1\t6\tC4",
        ),
    ),
    "RemLogic XML": (
        "events.xml",
        '<?xml version="1.0"?><EventExport xmlns:dt="urn:schemas-microsoft-com:datatypes"><Events>'
        + _EMBLA_EVENT.format("AROUSAL", _at(161, _ISO), _at(165, _ISO))
        + "".join(
            _EMBLA_EVENT.format(f"SLEEP-{_EMBLA[c]}", _at(s, _ISO), _at(s + 30, _ISO))
            for s, c in ROWS
        )
        + "</Events></EventExport>",
    ),
    "Domino": (
        "Schlafprofil.txt",
        _lines(
            *("Signal ID: SchlafProfil\\profil", "Start Time: 14.03.2024 23:57:00", "Unit: "),
            *("Signal Type: Discret", "Events list: Stadium 4,Rem,Wach", "Rate: 30 s", ""),
            *(f"{_at(s, '%H:%M:%S')},000; {_GERMAN[c]}" for s, c in ROWS),
        ),
    ),
    "Noxturnal": (
        "events.csv",
        _lines(
            *("Start Time,End Time,Event,Duration,", "[],[],[],[s],"),
            f"{_at(131, _NOX)},{_at(139, _NOX)},Arousal,8.2,",
            *(f"{_at(s, _NOX)},{_at(s + 30, _NOX)},{AASM[c]},30," for s, c in ROWS),
        ),
    ),
    "BIDS events": (
        "sub-01_task-sleep_events.tsv",
        _lines(
            *("onset\tduration\ttrial_type", "12.5\tn/a\tlights off"),
            *(f"{s}\t{d}\tsleep_stage_{AASM[c]}" for s, d, c in BOUTS),
        ),
    ),
    "Luna": (
        "night.annot",
        _lines(
            *("# arousal | ASDA", "class\tinstance\tchannel\tstart\tstop\tmeta"),
            "arousal\t.\tC3\t23:59:11\t+8\t.",
            *(f"{AASM[c]}\t.\t.\te:{s // 30 + 1}\t.\t." for s, c in ROWS[:4]),
            *(f"{AASM[c]}\t.\t.\t{s}.000\t+30\t." for s, c in ROWS[4:8]),
            *(f"{AASM[c]}\t.\t.\t0+00:0{s // 60}:{s % 60:02}\t...\t." for s, c in ROWS[8:]),
        ),
    ),
}
"""By format: a file's name and text."""
