"""Times of day as people type them in a diary: 11pm, 7.30 am, 23h10, 2310, midnight."""

import re

import pyarrow as pa

from wristsleep.io.tables.cells import distinct

_WORDS = {"midnight": "0:00", "noon": "12:00", "midday": "12:00"}
_TYPED = re.compile(
    r"(?P<hour>[0-2]?\d)(?:(?P<mark>[:.h]?)(?P<minute>[0-5]\d))?\s*(?P<suffix>[ap]\.?m\.?|h|uhr)?"
)


def with_colons(*columns: pa.Array, numbers: bool) -> list[pa.Array]:
    """Return the columns with their times of day written as H:MM.

    2310 and 23.10 could be seconds. They are times of day only if `numbers` allows it and every
    number in the columns reads as one.
    """
    texts, codes = zip(*map(distinct, columns), strict=True)
    written = {text for own in texts for text in own if any(map(str.isdigit, text))}
    numbers = numbers and all(":" in _with_colon(text, True) for text in written)
    rewritten = ([_with_colon(text, numbers) for text in own] for own in texts)
    return [
        column if new == list(old) else pa.array(new, pa.string()).take(which)
        for column, old, new, which in zip(columns, texts, rewritten, codes, strict=True)
    ]


def _with_colon(text: str, numbers: bool) -> str:
    typed = _TYPED.fullmatch(_WORDS.get(text.lower(), text.lower()))
    if not typed or not (
        typed["suffix"] or typed["mark"] in (":", "h") or (numbers and typed["minute"])
    ):
        return text
    half = typed["suffix"] if "m" in (typed["suffix"] or "") else ""
    return f"{typed['hour']}:{typed['minute'] or '00'} {half}".strip()
