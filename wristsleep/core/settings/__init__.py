"""Every setting, by section. `configs/default.toml` documents them."""

from dataclasses import dataclass, field

from wristsleep.core.settings.people import PeopleSettings
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.core.settings.staging import ModelSettings, NetworkSettings, SmoothingSettings


@dataclass(frozen=True)
class Settings:
    """The sections of a configuration file."""

    reading: ReadingSettings = field(default_factory=ReadingSettings)
    signals: SignalSettings = field(default_factory=SignalSettings)
    periods: PeriodSettings = field(default_factory=PeriodSettings)
    people: PeopleSettings = field(default_factory=PeopleSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    smoothing: SmoothingSettings = field(default_factory=SmoothingSettings)
