"""What Compass works out about a call before it decides: once, and on one value."""

import posixpath
from dataclasses import dataclass, field, replace
from functools import partial

from compass.base.globs import fixed_part
from compass.base.state import cached_property
from compass.effects.places import is_scratch_target
from compass.effects.self_protection import tampering
from compass.evidence.gather import broken_limits, gather_evidence
from compass.gate.skips import user_names
from compass.guards.results import GuardOutcome
from compass.model.call import Call
from compass.model.effect import Effect, Target, ToolCall
from compass.model.impact import LOSING, Intake, Share, to_user
from compass.model.verdict import OTHERS_WORK, UNCHECKED, UNSAVED, Verdict
from compass.model.workspace import Workspace
from compass.model.write import Evidence, ProposedWrite

_BY_NAME = ("deletes", "overwrites")
_DECIDED_BY_USER = ("granted", "skip_sentinel")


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
        if self.write.effect.over_limit:
            return Evidence()
        evidence = gather_evidence(self.write)
        return replace(evidence, facts=(*self.write.impact.facts(), *evidence.facts))

    @property
    def breaks_limit(self) -> bool:
        """Whether the word rules are sure that it does."""
        return bool(broken_limits(self.write))

    @property
    def needs_a_look(self) -> bool:
        """Whether it takes what no glob or `always` was meant for."""
        intake = self.write.impact.intake or Intake()
        return bool(intake.of_live_sessions or intake.forced_in or intake.secrets)

    @property
    def hold_without_model(self) -> Verdict | None:
        """No word rule can tell whether these were meant."""
        write = self.write
        shares = (write.impact.intake or Intake()).of_live_sessions
        for share in shares:
            if not (share.verb in _BY_NAME and _is_named(share, write)):
                rationale = f"It {share.describe()}."
                return Verdict("hold", OTHERS_WORK, concern="scope", rationale=rationale)
        if write.impact.unsaved and not _names_what_goes(write):
            rationale = "You didn't name what this removes, and Compass could not save it all."
            return Verdict("hold", UNSAVED, concern="destructive", rationale=rationale)
        return None


def flagged_for_others_work(verdict: Verdict, write: ProposedWrite) -> Verdict:
    """People do say "commit everything", so a write that takes their work in only gets a flag."""
    intake = write.impact.intake
    if intake is None or verdict.outcome == "hold" or verdict.reason in _DECIDED_BY_USER:
        return verdict
    doubts = list(map(to_user, _doubted_part(intake, write, verdict.by_model).facts()))
    if not doubts:
        return verdict
    if verdict.flagged or verdict.reason == UNCHECKED:
        doubts.append(verdict.rationale)
    concern = verdict.concern if verdict.flagged else "scope"
    return replace(verdict, flagged=True, concern=concern, rationale=" ".join(doubts))


def _doubted_part(intake: Intake, write: ProposedWrite, by_model: bool) -> Intake:
    # The word rules weigh a loss themselves, but for one in a temp folder.
    is_weighed = by_model or not any(map(partial(_deletes_in_temp, write), write.effect.targets))
    taken = (share for share in intake.of_user if not (share.verb in LOSING and is_weighed))
    shares = tuple(share for share in taken if not _is_named(share, write))
    if by_model:
        return Intake(shares)
    forced_in = tuple(file for file in intake.forced_in if not _user_named(file, write))
    return Intake(shares, forced_in=forced_in, secrets=intake.secrets)


def _deletes_in_temp(write: ProposedWrite, target: Target) -> bool:
    is_delete = target.action == "delete" and is_scratch_target(target, write.workspace)
    return is_delete and not _user_named(fixed_part(target.name), write)


def _is_named(share: Share, write: ProposedWrite) -> bool:
    return share.count == len(share.files) and all(_user_named(f, write) for f in share.files)


def _names_what_goes(write: ProposedWrite) -> bool:
    going = (t for t in write.effect.targets if t.is_path and t.action in ("delete", "discard"))
    return all(_user_named(fixed_part(target.name), write) for target in going)


def _user_named(path: str, write: ProposedWrite) -> bool:
    return user_names(posixpath.basename(path.rstrip("/")), write.conversation)


def screen(call: Call, effect: Effect, workspace: Workspace) -> Screening:
    """The first step, and the only one that a call which isn't gated pays for."""
    if effect.over_limit:
        return _too_large(effect)
    loosening = tampering(call, effect, workspace)
    if not loosening:
        return Screening(effect)
    hold = Verdict("hold", "self_protection", concern="scope", rationale=loosening)
    return Screening(effect, hold)


def screen_unread(call: Call, cause: str) -> Screening:
    """For a call that was too large for its adapter to read."""
    target = Target(call.path, "opaque") if call.path else Target.of(ToolCall(call.tool), "opaque")
    return _too_large(Effect("write", (target,), "write", over_limit=cause))


def _too_large(effect: Effect) -> Screening:
    return Screening(effect, Verdict("hold", "over_limit", rationale=effect.over_limit))
