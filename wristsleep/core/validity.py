"""Whether a sleep period counts: its kind, its quality flags, and the exclusions that follow."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from wristsleep.core.errors import WristsleepError

Kind = Literal["main", "nap"]

VALIDITY_COLUMNS = ("kind", "valid", "flags")
"""A table that has all three says which of its nights count. Fewer are ordinary covariates."""

FLAGS = {
    "undetermined": "a rest that cannot be told from waking, so it is Unscored and not valid. "
    "If it was time in bed, use --diary or --in-bed.",
    "cut_short": "cut short, since the data start or end during it, so it is not valid. If it is "
    "whole, use --diary or --in-bed.",
    "gaps": "too much is Unscored for lack of data, so it is not valid.",
    "off_wrist": "the device was off the wrist for too much of it, so it is not valid.",
    "paced": "the heart looks paced, so no stage is taken from it.",
    "fibrillation": "the rhythm looks like atrial fibrillation, so no stage is taken from it.",
    "sparse_heart": "heart rate is sparse or was filled in, so no stage is taken from it.",
}
"""Each flag, with what the user is told about a period that has it."""

_TRUTHS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


@dataclass(frozen=True)
class Validity:
    """The `kind`, `valid` and `flags` of one sleep period."""

    kind: Kind = "main"
    valid: bool = True
    flags: tuple[str, ...] = ()
    """Those that make the period invalid come first."""

    @classmethod
    def from_cells(cls, kind: object, valid: object, flags: object) -> "Validity":
        """Read `VALIDITY_COLUMNS`, as `cells` wrote them or a spreadsheet saved them."""
        kind_text, valid_text = (str(cell).strip().lower() for cell in (kind, valid))
        if kind_text not in ("main", "nap") or valid_text not in _TRUTHS:
            raise WristsleepError(
                f"A period has the kind '{kind}' and valid '{valid}'. "
                "Write main or nap, and True or False."
            )
        words = flags.replace(";", " ").split() if isinstance(flags, str) else []
        return cls("nap" if kind_text == "nap" else "main", _TRUTHS[valid_text], tuple(words))

    def flagged(self, flag: str, valid: bool = False) -> "Validity":
        """Add one of `FLAGS`, which makes the period invalid unless it is said to be harmless."""
        flags = tuple(known for known in FLAGS if known in (*self.flags, flag))
        return replace(self, valid=self.valid and valid, flags=flags)

    @property
    def cells(self) -> tuple[str, bool, str]:
        """The values of `VALIDITY_COLUMNS`."""
        return self.kind, self.valid, ";".join(self.flags)

    @property
    def exclusion(self) -> str:
        """Why analyses of nights leave the period out; empty for a valid main sleep."""
        if not self.valid:
            return self.flags[0] if self.flags else "not_valid"
        return "nap" if self.kind == "nap" else ""


def explain_flags(validities: Sequence[Validity]) -> Iterator[str]:
    """Yield a sentence for each flag that any of a recording's periods has."""
    for flag, meaning in FLAGS.items():
        if numbers := [str(at) for at, each in enumerate(validities, 1) if flag in each.flags]:
            listed = ", ".join(numbers[:10]) + (" ..." if numbers[10:] else "")
            yield f"Sleep period{'s' if numbers[1:] else ''} {listed}: {meaning}"


def count_exclusions(validities: Iterable[Validity]) -> dict[str, int]:
    """Count the periods that are left out, each under one reason, commonest first."""
    return dict(Counter(each.exclusion for each in validities if each.exclusion).most_common())


def describe_exclusions(counts: Mapping[str, int]) -> str:
    """Return a sentence such as "Sleep periods left out: 3 (nap 2, cut_short 1).", or nothing."""
    reasons = ", ".join(f"{reason} {count}" for reason, count in counts.items())
    return f"Sleep periods left out: {sum(counts.values())} ({reasons})." if counts else ""
