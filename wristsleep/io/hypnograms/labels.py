"""What scorers and their software call the stages."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from wristsleep.core.errors import UsageError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage, Stages
from wristsleep.io.tables.cells import CellError
from wristsleep.io.tables.columns import plain_name

_WORDS = {
    Stage.WAKE: "w wake awake wakefulness wk s0 n0 eveil eveille reveil veille wach vigilia "
    "despierto veglia sveglio wakker waak acordado vaken vagen czuwanie "
    "бодрствование 覚醒 清醒",
    Stage.N1: "n1 s1 nrem1 nonrem1 nr1 i",
    Stage.N2: "n2 s2 nrem2 nonrem2 nr2 ii",
    # Stages 3 and 4 of Rechtschaffen and Kales are together the AASM's N3.
    Stage.DEEP: "n3 n4 s3 s4 nrem3 nrem4 nonrem3 nonrem4 nr3 nr4 iii iv n34 s34 deep sws slowwave "
    "profond lentprofond tief profundo profondo diep diepe",
    Stage.REM: "r rem rapideyemovement sp ps paradoxal paradoxical mor レム",
    Stage.LIGHT: "light n1n2 core leger lentleger leicht ligero leggero licht lichte leve",
    Stage.NREM: "nrem nonrem nr",
    Stage.SLEEP: "sleep asleep sommeil schlaf sueno sonno slaap sono",
    # Movement time is neither sleep nor wake (Rechtschaffen and Kales 1968).
    Stage.UNSCORED: "unscored notscored unstaged unknown uns u na nan none undefined "
    "indeterminate nostage m mt movement movementtime mvt mouvement bewegung movimiento "
    "movimento a art artefact artifact artefakt artefacto nonscore inconnu unbekannt",
}
_STAGES = {word: stage for stage, words in _WORDS.items() for word in words.split()}

_STAGE_WORD = "stage|stadium|stade|stadio|estadio|estagio|etapa|fase|phase"
_SLEEP_WORD = "sleep|schlaf|sommeil|sueno|sonno|slaap|sono"
_DRESSED = re.compile(
    rf"(?P<sleep>{_SLEEP_WORD})?(?P<stage>(?:nrem|nonrem)?(?:{_STAGE_WORD}))?"
    rf"(?P<core>.*?)(?:{_SLEEP_WORD})?"
)
_INTEGER = re.compile(r"-?\d{1,3}(?:[.,]0*)?", re.ASCII)

_UNSCORED_NUMBERS = dict.fromkeys((-2, -1, 6, 7, 8, 9), Stage.UNSCORED)
_NUMBERS = {
    "aasm": (Stage.WAKE, Stage.N1, Stage.N2, Stage.DEEP, Stage.REM),
    "rk": (Stage.WAKE, Stage.N1, Stage.N2, Stage.DEEP, Stage.DEEP, Stage.REM),
    "four": (Stage.WAKE, Stage.LIGHT, Stage.DEEP, Stage.REM),
    "two": (Stage.WAKE, Stage.SLEEP),
}


def named_stage(label: str) -> Stage | None:
    """Return the stage of a label such as `N2`, `Sleep stage 4`, `SLEEP-S0` or `Éveil`."""
    name = plain_name(label.partition("|")[0])  # The NSRR writes "Wake|0".
    if not name:
        return Stage.UNSCORED if label.strip() in ("", "?", "??", "-", ".") else None
    if name in _STAGES:
        return _STAGES[name]
    parts = _DRESSED.fullmatch(name)
    if not parts or parts["core"] == name:
        return None
    if parts["stage"] and parts["core"] in ("0", "1", "2", "3", "4", "34"):
        return _STAGES[f"s{parts['core']}"]
    if parts["core"] == "n":  # Alone, N is as likely a normal heartbeat.
        return Stage.NREM
    return Stage.UNSCORED if "?" in label and not parts["core"] else _STAGES.get(parts["core"])


def is_number(label: str) -> bool:
    """Tell whether a label is a bare integer."""
    return bool(_INTEGER.fullmatch(label))


def claims_to_be_stage(label: str) -> bool:
    """Tell whether an event's name says that it is a stage, whether or not it is a known one."""
    return bool(re.match(r"(?i:(sleep[\s_]*)?(stage|stadium))(?![a-zA-Z])|SLEEP-", label))


def configured_stages(settings: ReadingSettings) -> dict[str, Stage]:
    """Return the labels that the user has added."""
    stages = {}
    for label, meaning in settings.stage_labels.items():
        if (stage := named_stage(meaning)) is None:
            raise UsageError(
                f"'reading.stage_labels' gives '{label}' the unknown stage '{meaning}'. "
                "Choose from Wake, N1, N2, N3, REM, Light, NREM, Sleep and Unscored."
            )
        stages[label.casefold()] = stage
    return stages


def parse_stages(
    labels: Sequence[str], settings: ReadingSettings, legend: Mapping[int, Stage] | None = None
) -> Stages:
    """Return the stage of each label. `legend` is what the file says that its integers mean.

    An unknown label, or an integer of unknown meaning, raises `CellError`.
    """
    added = configured_stages(settings)
    stages = {label: added.get(label.casefold(), named_stage(label)) for label in labels}
    if Stage.REM in stages.values():  # As in W, N, R.
        stages |= {label: Stage.NREM for label in ("N", "n") if stages.get(label, 0) is None}
    numbers = _numbering(settings.stage_scheme, legend, set(stages.values()))
    for label in (label for label, stage in stages.items() if stage is None):
        if not is_number(label):
            raise CellError(
                label,
                "is not a known stage. Correct it, or give its meaning under "
                "[reading.stage_labels] in the configuration",
            )
        stages[label] = _numbered(label, numbers, added)
    return np.array([stages[label] for label in labels], np.int8)


def scheme_legend(scheme: str) -> dict[int, Stage]:
    """Return the meaning of each integer in a scheme."""
    return _UNSCORED_NUMBERS | dict(enumerate(_NUMBERS[scheme]))


def _numbering(
    scheme: str, legend: Mapping[int, Stage] | None, named: set[Stage | None]
) -> Mapping[int, Stage]:
    if legend:
        return legend
    if scheme != "auto":
        return scheme_legend(scheme)
    # In W, 1, 2, 3, 4, R the digits are the stages' own names.
    own = dict(enumerate(_NUMBERS["rk"][1:5], 1))
    if Stage.REM in named:
        return own | {0: Stage.WAKE}
    return {1: own[1], 2: own[2], 3: own[3]} if Stage.WAKE in named else {}


def _numbered(label: str, numbers: Mapping[int, Stage], added: Mapping[str, Stage]) -> Stage:
    number = int(re.split("[.,]", label)[0])
    stage = added.get(str(number), numbers.get(number))
    if stage is None:
        cause = "is not in the stage scheme" if numbers else "is a stage written as a bare integer"
        raise CellError(
            label,
            f"{cause}, and schemes differ. Give --stage-scheme aasm (4 is REM), rk (5 is REM), "
            "four (0 wake, 1 light, 2 deep, 3 REM) or two (1 is sleep), or set "
            "[reading.stage_labels] in the configuration",
        )
    return stage
