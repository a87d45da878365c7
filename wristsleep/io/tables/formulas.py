"""The apostrophe that keeps a spreadsheet from running text as a formula (CSV injection)."""

import re

# Text that already starts with apostrophes gets one more, so that `unguarded` is exact.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_NUMBER = re.compile(r"\s*[+-](?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?\s*")


def guarded(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    risky = _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def unguarded(cell: str) -> str:
    """Undo `guarded`."""
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell
