"""The sheets of Excel and OpenDocument workbooks as CSV, so that they are read like any table."""

import csv
import datetime
import io
import re
import warnings
import zipfile

from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError

_DIMENSION = re.compile(rb'<dimension ref="([A-Z]{1,3})(\d{1,9}):([A-Z]{1,3})(\d{1,9})"')
_OPEN_DOCUMENT = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)([\s/][^<>]*|)>")
_REPEATED = re.compile(rb'-repeated="(\d{1,18})"')


def sheets_as_csv(name: object, content: bytes) -> dict[str, bytes]:
    """Return each sheet that is not empty. A byte-order mark says that the text is UTF-8."""
    import pandas as pd
    from python_calamine import CalamineError

    try:
        _check_size(name, content)
        # pandas relies on a default that calamine is changing, and that makes no difference here.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            sheets = pd.read_excel(
                io.BytesIO(content),
                None,
                header=None,
                dtype=object,
                na_filter=False,
                engine="calamine",
            )
    except (CalamineError, ValueError, OverflowError, zipfile.BadZipFile) as error:
        raise WristsleepError(
            f"{name}: is a damaged or locked workbook ({error}). Save it again, or as CSV."
        ) from None
    texts = {}
    for title, sheet in sheets.items():
        text = io.StringIO()
        csv.writer(text).writerows(map(_written, row) for row in sheet.to_numpy().tolist())
        if sheet.size:
            texts[title] = text.getvalue().encode("utf-8-sig")
    return texts


def _written(cell: object) -> object:
    if not isinstance(cell, datetime.timedelta):
        return cell
    minutes, seconds = divmod(round(cell.total_seconds(), 3), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"


def _check_size(name: object, content: bytes) -> None:
    """A sheet is held whole, up to its last cell, however far away that strayed."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        limits.check_expansion(name, len(content), sum(member.file_size for member in members))
        if "content.xml" in archive.namelist():
            _check_open_document(name, archive.read("content.xml"))
        for member in members:
            with archive.open(member) as file:
                corners = _DIMENSION.search(file.read(4096))
            if corners:
                _check_corner(name, int(corners[4]), _column(corners[3]))


def _check_open_document(name: object, content: bytes) -> None:
    """OpenDocument states no size, but says how often each row and each cell is repeated."""
    row = column = width = 0
    for tag, attributes in map(re.Match.groups, _OPEN_DOCUMENT.finditer(content)):
        times = int(repeated[1]) if (repeated := _REPEATED.search(attributes)) else 1
        if tag == b"table":
            row = width = 0
        elif tag == b"table-row":
            row, column = row + times, 0
        else:
            column += times
            if b"value-type" in attributes:
                _check_corner(name, row, width := max(width, column))


def _check_corner(name: object, rows: int, columns: int) -> None:
    if rows * columns > limits.MAX_SHEET_CELLS:
        raise WristsleepError(
            f"{name}: a sheet reaches to {_letters(columns)}{rows}, over the limit of "
            f"{limits.MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
        )


def _letters(column: int) -> str:
    higher, place = divmod(column - 1, 26)
    return _letters(higher) + chr(ord("A") + place) if column else ""


def _column(letters: bytes) -> int:
    return sum(26**place * (letter - ord("@")) for place, letter in enumerate(letters[::-1]))
