"""The statuses of a batch, as `recordings.csv` and as messages."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence

import pandas as pd

from wristsleep.core.covariates import column_names
from wristsleep.core.errors import first_few
from wristsleep.core.status import RecordingStatus
from wristsleep.io.study.layout import RecordingSource

logger = logging.getLogger(__name__)

_NAMES_SHOWN = 3


def status_table(
    sources: Sequence[RecordingSource],
    statuses: Iterable[Sequence[RecordingStatus]],
    columns: Sequence[str],
    with_covariates: bool = False,
) -> pd.DataFrame:
    """Join what was computed, now or earlier, to the subjects and covariates of today."""
    rows = []
    for source, devices in zip(sources, statuses, strict=True):
        headers = column_names(source.covariates, columns) if with_covariates else {}
        covariates = {header: source.covariates[name] for name, header in headers.items()}
        for device in devices:
            cells = {"recording": source.name, "subject": source.subject} | vars(device)
            known = {name: cells[name] for name in columns if cells[name] is not None}
            rows.append(known | covariates)
    table = pd.DataFrame(rows)
    return table.reindex(columns=list(dict.fromkeys([*columns, *table.columns])))


def log_messages(table: pd.DataFrame) -> None:
    """Log every failure, and each other message once, with the recordings that it is about."""
    concerned = defaultdict(list)
    for row in table[table["message"] != ""].to_dict("records"):
        name = f"{row['recording']} ({row['device']})" if row["device"] else row["recording"]
        if row["status"] == "failed":
            logger.error("%s failed: %s", name, row["message"])
        else:
            concerned[row["message"]].append(name)
    for message, names in concerned.items():
        logger.warning("%s: %s", first_few(names, _NAMES_SHOWN), message)
