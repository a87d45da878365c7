"""The stated limits on input. Each is above real use, and is checked before memory is spent."""

from wristsleep.core.errors import WristsleepError

DAY_S = 86_400.0

MAX_DURATION_S = 100 * DAY_S
"""From the first to the last time of one recording."""
MAX_FILE_BYTES = 64 * 2**30
"""Of one file, and of what one archive expands to."""
MAX_HYPNOGRAM_BYTES = 64 * 2**20
"""Of a hypnogram that is not a table."""
MAX_EXPANSION = 500
"""Expanded size over compressed size. Real logs reach about 50."""
EXPANSION_ALLOWANCE_BYTES = 32 * 2**20
"""What any archive may expand to, however well it compresses."""
MAX_ARCHIVE_MEMBERS = 200_000
MAX_RATE_HZ = 4_096.0
"""Of a wrist signal."""
MAX_PSG_RATE_HZ = 32_768.0
MAX_SAMPLES = 600_000_000
"""Of one stream: 60 days at 100 Hz are 518 million."""
MAX_HELD_SAMPLES = 2**25
"""Past this, which is 15 days at 25 Hz, a faster raw signal is thinned to fit in memory."""
LOWEST_THINNED_HZ = 24.0
"""The paper's devices sample at 25 Hz, and activity counts need the band up to 11 Hz."""
MAX_SHARED_BYTES = 2**30
"""Tables of many recordings are kept in memory up to this; a larger one is read for each."""
MAX_LINE_CHARACTERS = 2**20
MAX_COLUMNS = 4_096
MAX_SHEET_CELLS = 20_000_000
"""Of a sheet of a workbook, which is held in memory whole."""
MAX_WORKBOOK_BYTES = 256 * 2**20
MIN_EPOCH_S = 1.0
MAX_EPOCH_S = 300.0
MAX_SIMULATED_NIGHTS = 200_000
MAX_SIMULATED_EPOCHS = 100_000_000
"""Of one `architecture simulate`."""
MAX_SIMULATED_BLOCKS = 20_000_000
"""Of one `fragmentation simulate`, whose rows take more memory."""
MAX_REPLICATES = 10_000
"""The simulated studies of one model check."""
MAX_MISSING_EPOCHS = 10_000_000
"""In the holes of one epoch table, which take memory although they have no rows."""


def check_size(name: object, size_bytes: int, limit_bytes: int = MAX_FILE_BYTES) -> None:
    """Refuse a file that is too large."""
    if size_bytes > limit_bytes:
        raise WristsleepError(
            f"{name}: its size is over the limit of {limit_bytes / 2**20:,.0f} MiB. "
            "Split it into shorter recordings."
        )


def check_expansion(name: object, compressed_bytes: int, expanded_bytes: int) -> None:
    """Refuse an archive that expands, or has so far expanded, further than real data do."""
    check_size(name, expanded_bytes)
    if expanded_bytes > max(EXPANSION_ALLOWANCE_BYTES, MAX_EXPANSION * compressed_bytes):
        raise WristsleepError(
            f"{name}: expands past the limit of {MAX_EXPANSION} times its size, which no real "
            "recording does. If it is genuine, unpack it first."
        )


def check_duration(name: object, duration_s: float) -> None:
    """Refuse a recording that is too long."""
    if not duration_s <= MAX_DURATION_S:
        raise WristsleepError(
            f"{name}: spans {duration_s / DAY_S:,.6g} days, over the limit of "
            f"{MAX_DURATION_S / DAY_S:.0f}. Correct any stray times and check their unit, "
            "or split it into shorter recordings."
        )


def check_rate(name: object, rate_hz: float, limit_hz: float = MAX_RATE_HZ) -> None:
    """Refuse a signal that is sampled too fast."""
    if not rate_hz <= limit_hz:
        raise WristsleepError(
            f"{name}: a sampling rate of {rate_hz:,.6g} Hz is over the limit of "
            f"{limit_hz:,.0f} Hz. Check the unit of its times, or resample it."
        )


def check_samples(name: object, samples: int) -> None:
    """Refuse a stream with too many samples."""
    if samples > MAX_SAMPLES:
        raise WristsleepError(
            f"{name}: holds more than the limit of {MAX_SAMPLES:,} samples. "
            "Split it into shorter recordings."
        )


def check_epoch(name: object, epoch_s: float) -> None:
    """Refuse epochs that no scorer uses."""
    if not MIN_EPOCH_S <= epoch_s <= MAX_EPOCH_S:
        raise WristsleepError(
            f"{name}: its epochs are {epoch_s:g} s long, outside the limits of {MIN_EPOCH_S:g} to "
            f"{MAX_EPOCH_S:g} s. Give times in seconds, or their unit under [reading.units] in "
            "the configuration."
        )
