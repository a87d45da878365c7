"""The observations: every step from one scored epoch to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wristsleep.core.arrays import Bools, Ints, runs
from wristsleep.core.hypnogram import Covariates
from wristsleep.core.stages import SCHEMES, Stage, Stages, is_asleep, positions
from wristsleep.dynamics.architecture.model import ANY, INITIAL


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps out of one stage, with what is known of their nights."""

    night: Ints
    epoch: Ints
    """The epoch that is entered, counting from 1."""
    stage_time: Ints
    """The length of the run that the step leaves or prolongs."""
    to: Ints
    """The stage that is entered, as a position in `labels`."""
    origin: int
    labels: tuple[str, ...]
    subjects: Ints
    """By night, as are `onsets` and `covariates`."""
    onsets: Ints
    covariates: Sequence[Covariates]

    def __len__(self) -> int:
        return len(self.to)

    def exits(self) -> dict[str, int]:
        """Count the steps into each other stage, and into `ANY` of them."""
        counts = np.bincount(self.to, minlength=len(self.labels)).tolist()
        found = dict(zip(self.labels, counts, strict=True))
        del found[self.labels[self.origin]]
        return {**found, ANY: sum(found.values())}

    def outcomes(self, targets: Sequence[str]) -> Ints:
        """Return each step's position in `targets`: their number for a stay, -1 for no place."""
        names = [ANY if ANY in targets else label for label in self.labels]
        table = np.array([targets.index(name) if name in targets else -1 for name in names])
        table[self.origin] = len(targets)
        return table[self.to]

    def where(self, kept: Bools | Ints) -> "Steps":
        """Return some of the steps."""
        columns = ("night", "epoch", "stage_time", "to")
        return replace(self, **{name: getattr(self, name)[kept] for name in columns})


def find_steps(
    nights: Sequence[Stages],
    classes: int,
    subjects: Ints,
    covariates: Sequence[Covariates],
    initial: bool,
) -> dict[str, Steps]:
    """Return the steps by sub-model. `initial` sets wake before sleep onset apart."""
    lengths = np.array([len(night) for night in nights])
    night = np.repeat(np.arange(len(nights)), lengths)
    index = np.arange(len(night))
    epoch = index - np.repeat(lengths.cumsum() - lengths, lengths) + 1
    stage = positions(np.concatenate(nights), classes)
    # An unscored epoch ends a run, as the end of a night does.
    starts, ends = runs(night * len(Stage) + stage)
    stage_time = index - np.repeat(starts, ends - starts) + 1
    onsets = np.array([np.append(is_asleep(stages), True).argmax() + 1 for stages in nights])

    labels = tuple(member.label for member in SCHEMES[classes])
    known = (stage[1:] >= 0) & (epoch[1:] > 1)
    sleepless = initial & (epoch[1:] <= onsets[night[1:]])
    groups = {INITIAL: (0, sleepless)} if initial else {}
    groups |= {label: (origin, ~sleepless) for origin, label in enumerate(labels)}
    found = {}
    for name, (origin, part) in groups.items():
        left = np.flatnonzero(known & part & (stage[:-1] == origin))
        columns = night[left], epoch[left + 1], stage_time[left], stage[left + 1]
        found[name] = Steps(*columns, origin, labels, subjects, onsets, covariates)
    return found
