"""What the dashboard needs from the parts that know the agents, which it may not import."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from compass.context import Context
from compass.model.conversation import Instructions
from compass.session.health import HookStatus


@dataclass(frozen=True, slots=True)
class Host:
    hook_status: Callable[[Context], HookStatus]
    install_hooks: Callable[[Context], str]  # says what it did, or raises `CompassError`
    describe_evaluator: Callable[[Context], list[str]]  # which one, who pays, what is sent
    instructions: Callable[[Context], Sequence[Instructions]]  # the project's files
    agents: Mapping[str, str]  # each one's title, by its name
    can_end_turn: Collection[str] = ()  # the agents whose hooks allow that
