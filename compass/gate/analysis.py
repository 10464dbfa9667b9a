"""What Compass works out about a call before it decides: once, and on one value."""

from dataclasses import dataclass, field
from functools import cached_property

from compass.effects.self_protection import tampering
from compass.evidence.gather import broken_limits, gather_evidence
from compass.guards.event import GuardOutcome
from compass.model.call import Call
from compass.model.effect import Effect, Target
from compass.model.things import Command, ToolCall
from compass.model.verdict import Verdict
from compass.model.workspace import Workspace
from compass.model.write import Evidence, ProposedWrite


@dataclass(frozen=True, slots=True)
class Screening:
    """A call's effect, and the hold that it earns whatever the user said."""

    effect: Effect
    hold: Verdict | None = None


@dataclass(frozen=True)
class Analysis:
    """All that the gate, the hold and the history know of one write."""

    write: ProposedWrite
    hold: Verdict | None = None  # from the screening
    guards: GuardOutcome = field(default_factory=GuardOutcome)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence() if self.write.effect.over_limit else gather_evidence(self.write)

    @property
    def breaks_limit(self) -> bool:
        """Whether the word rules are sure that it does."""
        return bool(broken_limits(self.write))


def screen(call: Call, effect: Effect, workspace: Workspace) -> Screening:
    """The first step, and the only one that a call which isn't gated pays for."""
    if effect.over_limit:
        return _too_large(effect)
    loosening = tampering(call, effect, workspace)
    if not loosening:
        return Screening(effect)
    if not effect.is_gated:
        targets = (Target.of(Command("compass", ("controls",)), "opaque"),)
        effect = Effect("write", targets, "control Compass", effect.bare_command)
    hold = Verdict("hold", "self_protection", concern="scope", rationale=loosening)
    return Screening(effect, hold)


def screen_unread(call: Call, cause: str) -> Screening:
    """For a call that was too large for its adapter to read."""
    target = Target(call.path, "opaque") if call.path else Target.of(ToolCall(call.tool), "opaque")
    return _too_large(Effect("write", (target,), "write", over_limit=cause))


def _too_large(effect: Effect) -> Screening:
    return Screening(effect, Verdict("hold", "over_limit", rationale=effect.over_limit))
