"""A value or an error, and ways to have calls return one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NoReturn, Self, final

from ebro.errors import DeltaError


@final
@dataclass(frozen=True)
class Ok[T]:
    value: T

    def is_ok(self) -> Literal[True]:
        return True

    def map[U](self, function: Callable[[T], U]) -> Result[U]:
        """A `DeltaError` that the function raises becomes an `Err`."""
        return attempt(lambda: function(self.value))

    def flat_map[U](self, function: Callable[[T], Result[U]]) -> Result[U]:
        return function(self.value)

    def unwrap_or(self, default: object) -> T:
        return self.value


@final
@dataclass(frozen=True)
class Err:
    error: DeltaError

    @property
    def value(self) -> NoReturn:
        """Raises the error."""
        raise self.error

    def is_ok(self) -> Literal[False]:
        return False

    def map(self, function: Callable[..., object]) -> Self:
        return self

    def flat_map(self, function: Callable[..., object]) -> Self:
        return self

    def unwrap_or[U](self, default: U) -> U:
        return default


type Result[T] = Ok[T] | Err


def attempt[T](work: Callable[[], T]) -> Result[T]:
    try:
        return Ok(work())
    except DeltaError as error:
        return Err(error)


def attempting[**P, T](function: Callable[P, T]) -> Callable[P, Result[T]]:
    @functools.wraps(function)
    def call(*args: P.args, **options: P.kwargs) -> Result[T]:
        return attempt(lambda: function(*args, **options))

    return call
