"""The order of a decision, for live sessions and measurements alike."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from compass.config.schema import Settings
from compass.context import Context
from compass.effects.classify import effect_of
from compass.effects.impact import impact_of
from compass.evaluators.choice import candidates
from compass.evaluators.dialogue import subject_of
from compass.evaluators.model import Evaluator
from compass.evidence.gather import broken_limits
from compass.evidence.limits import may_limit_a_run
from compass.gate import skips
from compass.gate.analysis import Analysis, Screening, flagged_for_others_work, screen
from compass.gate.failover import Failover
from compass.gate.judging import Decision, Judging, Objection, verdict_for
from compass.gate.memory import SessionMemory
from compass.gate.remembered import Remembered
from compass.model.authors import Authors, ToldAuthors
from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.effect import Effect, Run, Target
from compass.model.impact import Impact
from compass.model.verdict import Verdict
from compass.model.workspace import Workspace
from compass.model.write import ProposedWrite
from compass.onlooker import budget_spent
from compass.store.notices import Notices
from compass.store.sessions import SessionState


@dataclass(frozen=True, slots=True)
class Earlier:
    """How to ask a live session about its earlier writes. Each is asked at most once."""

    hold: Callable[[], Decision | None] = lambda: None
    objections: Callable[[], Sequence[Objection]] = tuple


NOTHING_EARLIER = Earlier()


class Gate:
    """Judges one session's calls.

    `clock` is the time of the call, which in a replay is the transcript's. `evaluators` replaces
    those that the settings choose for `agent`. `tokens_spent` says whether the budget is gone.
    """

    def __init__(
        self,
        settings: Settings,
        workspace: Workspace,
        state: SessionState,
        env: Mapping[str, str],
        *,
        agent: str = "",
        clock: Callable[[], float] = time.time,
        evaluators: Sequence[Evaluator] | None = None,
        tokens_spent: Callable[[], bool] = lambda: False,
        remembered: Remembered | None = None,
    ) -> None:
        self.settings = settings
        self.notices = Notices(state)
        self.memory = SessionMemory(state)
        self.remembered = remembered or Remembered()
        self.failover = Failover(
            lambda: evaluators or candidates(settings, env, workspace.project, agent),
            settings,
            state,
        )
        self.judging = Judging(self.failover, settings, state, env, clock, tokens_spent)
        self.workspace = workspace
        self._clock = clock

    @classmethod
    def of_session(cls, context: Context, session_id: str, agent: str) -> "Gate":
        env, project = context.env, context.workspace.project
        return cls(
            context.settings,
            context.workspace,
            context.storage.session(session_id),
            env,
            agent=agent,
            tokens_spent=lambda: budget_spent(env, project, session_id),
            remembered=Remembered.of_project(context),
        )

    def screen(self, call: Call) -> Screening:
        return screen(call, effect_of(call, self.workspace, self.settings), self.workspace)

    def with_limited_runs(
        self, call: Call, screening: Screening, conversation: Callable[[], Conversation]
    ) -> Screening:
        """A run is gated where a limit may bear on a part of it that no snapshot would show."""
        effect = screening.effect
        unread = effect.unread if effect.unread and self.judging.has_model() else ()
        if not (unread or effect.cleans):
            return screening
        said = self.completed(conversation())
        targets = [each for each in effect.cleans if self._is_ruled_out(call, each, said)]
        if not skips.has_just_run(call, said):
            limited = (run for run in unread if may_limit_a_run(run, said))
            targets += [Target.of(Run(run), "opaque") for run in islice(limited, 1)]
        if not targets:
            return screening
        if not effect.is_gated:
            command = subject_of(call, self.workspace)
            effect = replace(effect, kind="write", operation="run", bare_command=command)
        return replace(screening, effect=replace(effect, targets=(*effect.targets, *targets)))

    def _is_ruled_out(self, call: Call, target: Target, conversation: Conversation) -> bool:
        effect, impact = Effect("destroy", (target,)), Impact(disposable=(target.name,))
        write = ProposedWrite(call, effect, impact, conversation, self.workspace)
        remembered = self.remembered
        return bool(remembered.never(write) or remembered.ask(write) or broken_limits(write))

    def completed(self, conversation: Conversation) -> Conversation:
        """With the project's answers and notes, and without what is too old to count."""
        if (max_age := self.settings.transcript.transcript_max_age_seconds) is not None:
            conversation = conversation.without_agent_text_before(self._clock() - max_age)
        return self.remembered.with_past_answers(conversation)

    def analyse(
        self,
        call: Call,
        screening: Screening,
        conversation: Conversation,
        authors: Authors | None = None,
    ) -> Analysis:
        """Without `authors`, as in a replay, the transcript says which files the session made."""
        effect = screening.effect
        known = authors or ToldAuthors.by(conversation)
        impact = impact_of(effect, self.workspace, known, call)
        if authors:
            paths = (target.name for target in effect.targets if target.is_path)
            made = () if impact.loses_work else filter(authors.made, paths)
            conversation = replace(conversation, made_files=frozenset(made))
        write = ProposedWrite(call, effect, impact, self.completed(conversation), self.workspace)
        return Analysis(write, screening.hold)

    def decide(self, analysis: Analysis, earlier: Earlier = NOTHING_EARLIER) -> Decision:
        """What the agent is told at once."""
        decision = _Check(self, analysis, earlier).decide(_ORDER)
        return replace(decision, verdict=flagged_for_others_work(decision.verdict, analysis.write))

    def verdict_on(self, analysis: Analysis) -> Verdict:
        """The verdict that the write ends with, for callers that have no agent to keep waiting."""
        decision = self.decide(analysis)
        return self.judging.check_behind(decision.behind) if decision.behind else decision.verdict

    def judge(self, call: Call, conversation: Conversation) -> Verdict | None:
        """All the steps in one. None for a call that is not gated."""
        screening = self.with_limited_runs(call, self.screen(call), lambda: conversation)
        if not screening.effect.is_gated:
            return None
        return self.verdict_on(self.analyse(call, screening, conversation))

    def note_success(self, effect: Effect, conversation: Conversation) -> None:
        self.memory.start_cooldown(conversation.message_id, effect, self._clock())

    def note_proceed(self, verdict: Verdict, conversation: Conversation) -> None:
        """Routine writes aren't held again for this concern in this turn, but for a limit."""
        self.memory.accept(conversation.message_id, verdict)


_Step = Callable[["_Check"], Decision | None]


class _Check:
    """One write's way through the order. A step that gives None leaves it to the next."""

    def __init__(self, gate: Gate, analysis: Analysis, earlier: Earlier) -> None:
        self._gate = gate
        self._analysis = analysis
        self._write = analysis.write
        self._earlier = earlier

    def decide(self, steps: Sequence[_Step]) -> Decision:
        return next(decision for step in steps if (decision := step(self)))

    def guard_blocks(self) -> Decision | None:
        guards = self._analysis.guards
        if guards.level != "block":
            return None
        return Decision(Verdict("hold", "guard", rationale=guards.reason))

    def never(self) -> Decision | None:
        remembered = self._gate.remembered
        if problem := remembered.problem():
            self._gate.notices.tell_once(problem)
        verdict = remembered.never(self._write)
        return Decision(verdict) if verdict else None

    def earlier_hold(self) -> Decision | None:
        decision = self._earlier.hold()
        if decision is None or decision.hold:
            return decision
        # It is graver than the write that is held there, and may have a better reason of its own.
        own = self._verdict_after(_Check.earlier_hold)
        return Decision(own if own.outcome == "hold" else decision.verdict.with_cost_of(own))

    def guard_asks(self) -> Decision | None:
        """One hold shows both the guard's objection and the gate's."""
        guards = self._analysis.guards
        if guards.level != "ask":
            return None
        own = self._verdict_after(_Check.guard_asks)
        if own.outcome == "hold":
            return Decision(replace(own, rationale=f"{own.rationale} {guards.reason}"))
        return Decision(Verdict("hold", "guard", rationale=guards.reason).with_cost_of(own))

    def too_large_or_loosens_compass(self) -> Decision | None:
        return Decision(self._analysis.hold) if self._analysis.hold else None

    def rule_asks(self) -> Decision | None:
        verdict = self._gate.remembered.ask(self._write)
        return Decision(verdict) if verdict else None

    def guard_asked_for_it(self) -> Decision | None:
        return Decision(Verdict("pass", "guard")) if self._analysis.guards.requested else None

    def sentinel(self) -> Decision | None:
        conversation, skipped = self._write.conversation, Verdict("skip", "skip_sentinel")
        if skips.tell_if_turn_is_skipped(conversation, self._gate.memory, self._gate.notices):
            return Decision(skipped)
        return self._exempt(skipped) if skips.is_marked_by_agent(self._write) else None

    def scratch(self) -> Decision | None:
        return self._exempt(Verdict("pass", "scratch")) if self._write.impact.scratch else None

    def skip_glob(self) -> Decision | None:
        if not skips.matches_skip_globs(self._write, self._gate.settings.skip_globs):
            return None
        return self._exempt(Verdict("skip", "skip_glob"))

    def earlier_write(self) -> Decision | None:
        objections = self._earlier.objections()
        if not objections:
            return None
        own = self._verdict_after(_Check.earlier_write)
        return Decision(verdict_for(objections, own), earlier=objections[0].write)

    def always(self) -> Decision | None:
        verdict = self._gate.remembered.always(self._write, self._analysis.evidence.broken_limits)
        if verdict is None or self._analysis.needs_a_look:
            return None
        return self._gate.judging.decide_allowed(self._analysis, verdict)

    def evaluator(self) -> Decision:
        return self._gate.judging.decide(self._analysis)

    def _exempt(self, verdict: Verdict) -> Decision | None:
        if self._analysis.breaks_limit or self._analysis.needs_a_look:
            return None
        return self._gate.judging.decide_exempt(self._analysis, verdict)

    def _verdict_after(self, step: _Step) -> Verdict:
        """What the later steps make of a write that is held anyway."""
        alone = _Check(self._gate, self._analysis, NOTHING_EARLIER)
        return self._gate.judging.finish_at_once(alone.decide(_ORDER[_ORDER.index(step) + 1 :]))


_ORDER: tuple[_Step, ...] = (
    _Check.guard_blocks,
    _Check.never,
    _Check.earlier_hold,
    _Check.guard_asks,
    _Check.too_large_or_loosens_compass,
    _Check.rule_asks,
    _Check.guard_asked_for_it,
    _Check.sentinel,
    _Check.scratch,
    _Check.skip_glob,
    _Check.earlier_write,
    _Check.always,
    _Check.evaluator,
)
