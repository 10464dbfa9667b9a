"""What the dashboard needs from the parts that know Claude Code, which it may not import."""

from collections.abc import Callable
from dataclasses import dataclass

from compass.context import Context
from compass.session.health import HookStatus


@dataclass(frozen=True, slots=True)
class Host:
    hook_status: Callable[[Context], HookStatus]
    install_hooks: Callable[[Context], str]  # says what it did, or raises `CompassError`
    describe_evaluator: Callable[[Context], list[str]]  # which one, who pays, what is sent
