"""Read a recording for its features, without ever holding its raw signals."""

from functools import partial

from wristsleep.core.recording import Recording
from wristsleep.core.settings import Settings
from wristsleep.core.threads import free_cores
from wristsleep.io.study.reader import RecordingSource, read_recording
from wristsleep.signals.reduction import StreamReducer


def read_reduced(source: RecordingSource, settings: Settings, with_psg: bool = True) -> Recording:
    """Return a recording whose acceleration and PPG were reduced as they were read."""
    reducer = partial(StreamReducer, settings.signals, free_cores.get())
    return read_recording(source, settings.reading, with_psg=with_psg, reducer=reducer)
