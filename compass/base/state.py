"""What a worker remembers between calls. A command has the same, for as long as it runs."""

import functools
import threading
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


class State:
    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._making = threading.RLock()

    def value(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        with self._making:
            if key not in self._values:
                self._values[key] = make()
            value: _Value = self._values[key]
        return value

    def close(self) -> None:
        with self._making:
            values, self._values = self._values, {}
        for value in reversed(values.values()):
            if hasattr(value, "close"):
                value.close()


_of_process = State()
# Set by whatever runs beside a worker in one process, and must not see what that remembers.
own_state: ContextVar[State | None] = ContextVar("own_state", default=None)


def new_state() -> State:
    """Start afresh. All of this process's threads use the new state from here on."""
    global _of_process
    _of_process = State()
    return _of_process


def per_worker(make: Callable[_Arguments, _Value]) -> Callable[_Arguments, _Value]:
    """Like `functools.cache`, but a value ends with its worker, which calls any `close()` of it.

    `make` must be quick: other calls wait for it.
    """

    @functools.wraps(make)
    def kept(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Value:
        state = own_state.get() or _of_process
        key = (make, arguments, *options.items())
        return state.value(key, lambda: make(*arguments, **options))

    return kept


class cached_property(functools.cached_property[_Value]):  # noqa: TID251
    """In Python 3.11 all instances share one lock, so one session would wait for another."""

    def __init__(self, function: Callable[[Any], _Value]) -> None:
        super().__init__(function)
        self.lock = nullcontext()
