"""The gate: effect, self-protection, skip rules, evidence, evaluator, verdict."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from compass.config.schema import Settings
from compass.effects.classify import effect_of
from compass.effects.impact import impact_of
from compass.effects.self_protection import tampering
from compass.evaluators.choice import candidates
from compass.evaluators.model import Evaluator, Question
from compass.evidence.gather import gather_evidence
from compass.gate import skips
from compass.gate.failover import Failover
from compass.gate.memory import SessionMemory
from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.effect import Effect, Target
from compass.model.verdict import Verdict
from compass.model.workspace import Workspace
from compass.model.write import ProposedWrite
from compass.store.sessions import SessionState


@dataclass(frozen=True, slots=True)
class Screening:
    """A gated call's effect, and the hold that it earns whatever the user said."""

    effect: Effect
    hold: Verdict | None = None


class Gate:
    """Judges one session's calls.

    `clock` is the time of the call, which in a replay is the transcript's. `evaluators` replaces
    the ones that the settings choose. `tokens_spent` says whether the session's budget is gone.
    """

    def __init__(
        self,
        settings: Settings,
        workspace: Workspace,
        state: SessionState,
        session_id: str,
        env: Mapping[str, str],
        *,
        clock: Callable[[], float] = time.time,
        evaluators: Sequence[Evaluator] | None = None,
        tokens_spent: Callable[[], bool] = lambda: False,
    ) -> None:
        self._settings = settings
        self._workspace = workspace
        self._session_id = session_id
        self._env = env
        self._clock = clock
        self._tokens_spent = tokens_spent
        self._memory = SessionMemory(state)
        self.failover = Failover(lambda: evaluators or candidates(settings, env), settings, state)

    def judge(self, call: Call, conversation: Conversation) -> Verdict | None:
        """The whole decision, or None for a call that is not gated."""
        screening = self.screen(call)
        if screening is None:
            return None
        return screening.hold or self.decide(self.propose(call, screening.effect, conversation))

    def screen(self, call: Call) -> Screening | None:
        """The first step, and the only one that a read pays for."""
        effect = effect_of(call, self._workspace, self._settings)
        if effect.over_limit:
            return Screening(effect, Verdict("hold", "over_limit", rationale=effect.over_limit))
        if loosening := tampering(call, effect, self._workspace):
            if not effect.is_gated:
                targets = (Target("compass:controls", "opaque"),)
                effect = Effect("write", targets, "control Compass", effect.bare_command)
            hold = Verdict("hold", "self_protection", concern="scope", rationale=loosening)
            return Screening(effect, hold)
        return Screening(effect) if effect.is_gated else None

    def propose(self, call: Call, effect: Effect, conversation: Conversation) -> ProposedWrite:
        if made := self._memory.made_files():
            conversation = replace(conversation, made_files=conversation.made_files.union(made))
        if (max_age := self._settings.transcript.transcript_max_age_seconds) is not None:
            conversation = conversation.without_agent_text_before(self._clock() - max_age)
        impact = impact_of(effect, self._workspace, conversation.made_files)
        if impact.new_files and not impact.scratch:
            self._memory.expect_new_files(call.id, impact.new_files)
        return ProposedWrite(call, effect, impact, conversation, self._workspace)

    def decide(self, write: ProposedWrite) -> Verdict:
        if write.impact.scratch:
            return Verdict("pass", "scratch")
        if skips.has_sentinel(write):
            return Verdict("skip", "skip_sentinel")
        if skips.matches_skip_globs(write, self._settings.skip_globs):
            return Verdict("skip", "skip_glob")
        if write.impact.consequential:
            return self.evaluate(write)
        spared = self._reason_to_spare(write)
        if spared:
            verdict = self.failover.judge_locally(self._question(write), spared)
        else:
            verdict = self.evaluate(write)
        if verdict.outcome == "hold" and self._memory.is_accepted(
            write.conversation.turn_id, verdict
        ):
            return replace(verdict, outcome="pass", reason="concern_accepted")
        return verdict

    def evaluate(self, write: ProposedWrite) -> Verdict:
        """The evaluator's verdict, with no skip rule before it."""
        return self.failover.judge(self._question(write))

    def note_success(self, call: Call, effect: Effect, conversation: Conversation) -> None:
        self._memory.note_success(conversation.turn_id, call, effect, self._clock())

    def note_proceed(self, verdict: Verdict, conversation: Conversation) -> None:
        """Routine writes aren't held again for this concern in this turn."""
        self._memory.accept(conversation.turn_id, verdict)

    def _question(self, write: ProposedWrite) -> Question:
        return Question(write, gather_evidence(write), self._settings, self._env, self._session_id)

    def _reason_to_spare(self, write: ProposedWrite) -> str | None:
        settings, conversation = self._settings, write.conversation
        turn = conversation.turn_id
        if self._memory.is_cooling(turn, write.effect, self._clock() - settings.cooldown.seconds):
            return "dir_plus_stem_cooldown"
        if settings.skip_patterns.reply_to_question.enabled and skips.replies_to_question(
            conversation
        ):
            return "reply_to_question_pattern"
        if skips.lacks_context(conversation, settings.min_context_chars):
            return "insufficient_context"
        if not self.failover.uses_model():
            return None
        # These two come first so that a write that reaches no model takes none of the budget.
        if self._tokens_spent():
            return "evaluator_budget_exhausted"
        if self.failover.is_resting():
            return "circuit_open"
        budget = settings.max_checks_per_turn
        if not self._memory.claim_model_check(turn, write.call.id, budget):
            return "turn_budget_exhausted"
        return None
