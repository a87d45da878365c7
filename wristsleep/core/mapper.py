"""The type of `map`, so that work can be spread over workers by a layer that knows of them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

Mapped = TypeVar("Mapped")
Returned = TypeVar("Returned")


class Mapper(Protocol):
    """`map`, or something that does the same in parallel."""

    def __call__(
        self, function: Callable[[Mapped], Returned], items: Sequence[Mapped], /
    ) -> Iterable[Returned]: ...
