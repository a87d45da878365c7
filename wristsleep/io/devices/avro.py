"""Avro records, with arrays of numbers as NumPy arrays (Avro specification, "Binary Encoding").

fastavro opens the container. Its own decoder would make a Python object of every sample, which
takes most of the time of reading a night.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from wristsleep.core import limits
from wristsleep.core.arrays import Ints
from wristsleep.core.errors import WristsleepError
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import unpacked

_FIXED_WIDTH = {"boolean": "?", "float": "<f4", "double": "<f8"}
_LONGEST_INTEGER = 10


def read_records(source: Source) -> Iterator[Any]:
    """Yield each record as a dictionary. A damaged file raises `ValueError`."""
    import fastavro

    with unpacked(source) as file:
        try:
            blocks: Any = fastavro.block_reader(file)
            named: dict[str, Any] = {}
            schema = fastavro.parse_schema(json.loads(blocks.metadata["avro.schema"]), named)
            for block in blocks:
                decoder = _Decoder(block.bytes_.getvalue(), named)
                limits.check_expansion(source, source.size, len(decoder.data))
                for _ in range(decoder.checked(block.num_records)):
                    yield decoder.value(schema)
        except WristsleepError:
            raise
        except Exception as error:
            # fastavro has no error of its own for a damaged file: it raises whatever it meets.
            raise ValueError("not valid Avro") from error


@dataclass
class _Decoder:
    data: bytes
    named: dict[str, Any]
    position: int = 0

    def value(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return self.value(schema[self._integer()])
        schema = self.named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
        match schema["type"]:
            case "record":
                return {field["name"]: self.value(field["type"]) for field in schema["fields"]}
            case "array":
                return self._array(schema["items"])
            case "map":
                return {self.value("string"): self.value(schema["values"]) for _ in self._items()}
            case "string" | "bytes" | "fixed":
                return self._take(schema.get("size") or self._integer())
            case "null":
                return None
            case kind:
                return self._numbers(kind, 1).item()

    def checked(self, count: int) -> int:
        """Refuse a count of items that the remaining bytes cannot hold."""
        if not 0 <= count <= len(self.data) - self.position:
            raise ValueError("a count is past the end of the data")
        return count

    def _take(self, size: int) -> bytes:
        self.position += self.checked(size)
        return self.data[self.position - size : self.position]

    def _block_counts(self) -> Iterator[int]:
        while count := self._integer():
            if count < 0:
                self._integer()  # The block's size in bytes.
            yield self.checked(abs(count))

    def _items(self) -> Iterator[int]:
        return (item for count in self._block_counts() for item in range(count))

    def _array(self, items: Any) -> Any:
        if items not in ("int", "long", *_FIXED_WIDTH):
            return [self.value(items) for _ in self._items()]
        parts = [self._numbers(items, count) for count in self._block_counts()]
        return np.concatenate(parts) if parts else np.empty(0)

    def _numbers(self, kind: str, count: int) -> np.ndarray:
        if kind not in _FIXED_WIDTH:
            return self._integers(count)
        dtype = np.dtype(_FIXED_WIDTH[kind])
        return np.frombuffer(self._take(count * dtype.itemsize), dtype)

    def _integer(self) -> int:
        return int(self._integers(1)[0])

    def _integers(self, count: int) -> Ints:
        """Decode zig-zag integers of seven bits a byte, where a clear top bit ends each one."""
        window = np.frombuffer(self.data, np.uint8)[self.position :][: _LONGEST_INTEGER * count]
        ends = np.flatnonzero(window < 0x80)[:count]
        self.position += int(ends[count - 1]) + 1
        lengths = np.diff(ends, prepend=-1)
        coded = window[ends].astype(np.uint64)
        for back in range(1, min(lengths.max(), _LONGEST_INTEGER)):
            coded = np.where(lengths > back, coded << 7 | window[ends - back] & 0x7F, coded)
        return (coded >> 1).view(np.int64) ^ -(coded & 1).view(np.int64)
