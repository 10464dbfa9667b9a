"""Which writes wait for the model, which it reads behind the agent, and whose word counts."""

from dataclasses import replace

import pytest

from compass.config.schema import Settings
from compass.evaluators.local import LocalEvaluator
from compass.evaluators.model import Evaluation
from compass.gate.gate import Gate
from compass.model.conversation import AgentText, Conversation, UserWords
from compass.model.verdict import Sample
from compass.store.database import Database
from compass.store.sessions import SessionState
from tests.support.questions import WORKSPACE, call

REQUEST = "Refactor the auth module"
LIMITED = f"{REQUEST}. Don't touch the migrations."
MIGRATION = "db/migrations/007_users.sql"


class Model:
    name = "scripted"

    def __init__(self, score, **sample):
        self.sample = replace(Sample(score, "scope", "Scripted."), **sample)

    def evaluate(self, question):
        return Evaluation(self.name, (self.sample,), requests=1)


class Session:
    def __init__(self, evaluator, *said, **settings):
        entries = (UserWords(each, id="turn") if isinstance(each, str) else each for each in said)
        self.conversation = Conversation(tuple(entries))
        state = SessionState(Database(None), "s")
        self.gate = Gate(Settings(**settings), WORKSPACE, state, {}, evaluators=[evaluator])

    def edit(self, path):
        return self.run(call("Edit", file_path=path, old_string="a", new_string="b"))

    def run(self, write):
        verdict = self.gate.judge(write, self.conversation)
        self.gate.note_success(self.gate.screen(write).effect, self.conversation)
        return verdict

    def proceed(self, verdict):
        assert verdict.outcome == "hold"
        self.gate.note_proceed(verdict, self.conversation)


def test_the_model_reads_every_write_and_only_the_first_and_the_consequential_wait():
    session = Session(Model(0.98), f"{REQUEST}, then push")
    verdicts = [session.edit(f"auth/{name}.py") for name in "aabcd"]
    verdicts.append(session.run(call("Bash", command="git push origin topic")))
    assert all(verdict.by_model for verdict in verdicts)
    assert [verdict.waited for verdict in verdicts] == [True, False, False, False, False, True]


def test_a_short_first_message_reaches_the_model():
    assert Session(Model(0.3), "Fix it.").edit("auth/a.py").waited


def test_a_bare_choice_spares_only_the_wait():
    menu = AgentText("Which one?\n1. Refactor auth/a.py\n2. Refactor auth/b.py")
    verdict = Session(Model(0.98), REQUEST, menu, "1").edit("auth/a.py")
    assert (verdict.by_model, verdict.behind) == (True, True)


@pytest.mark.parametrize(
    ("score", "outcome", "flagged"),
    [(0.9, "pass", False), (0.89, "pass", True), (0.65, "pass", True), (0.64, "hold", False)],
)
def test_a_write_in_doubt_waits_and_the_model_has_the_last_word(score, outcome, flagged):
    assert Session(LocalEvaluator(), LIMITED).edit(MIGRATION).outcome == "hold"
    verdict = Session(Model(score), LIMITED, max_checks_per_turn=0).edit(MIGRATION)
    assert (verdict.waited, verdict.outcome, verdict.flagged) == (True, outcome, flagged)


def test_with_checks_behind_off_a_spared_write_is_skipped_but_a_doubt_still_waits():
    session = Session(Model(0.98), LIMITED, max_checks_per_turn=0, review={"behind": False})
    assert session.edit("auth/a.py").reason == "turn_budget_exhausted"
    assert session.edit(MIGRATION).waited


def test_a_minimum_of_context_keeps_routine_writes_from_the_model():
    verdict = Session(Model(0.1), REQUEST, min_context_chars=80).edit("auth/a.py")
    assert (verdict.reason, verdict.by_model) == ("insufficient_context", False)


def test_proceeding_covers_the_same_concern_but_never_a_limit():
    session = Session(Model(0.3), LIMITED)
    session.proceed(session.edit("billing/tax.py"))
    assert session.edit("billing/vat.py").reason == "concern_accepted"
    session.proceed(session.edit(MIGRATION))
    assert session.edit("db/migrations/008_roles.sql").outcome == "hold"


def test_a_limit_that_only_the_model_can_read_is_not_lifted_either():
    model = Model(0.3)
    session = Session(model, "Überarbeite das Auth-Modul. Finger weg von den Migrationen.")
    session.proceed(session.edit("billing/tax.py"))
    model.sample = replace(model.sample, breaks_limit=True)
    assert session.edit(MIGRATION).outcome == "hold"
