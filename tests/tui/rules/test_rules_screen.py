import pytest

from compass.holds import lasting
from compass.model.remembered import ActKind, RememberedAnswer
from compass.store.remembered import AnswerFile
from tests.support.checks import past_check
from tests.support.dashboard import NOON, click_text, flowing_text, reads, screen_text, sees, until
from tests.support.holds import bash, write

PUSHES = "push branches other than main, without force"
WRITES = "write under ~/[b]/foo"


@pytest.fixture
def answers(context):
    file = AnswerFile(context.storage.path, context.workspace.project)
    with file.editing() as kept:
        for answer, words in (("never", WRITES), ("always", PUSHES)):
            kind = ActKind((words,), words)
            kept.lasting.append(RememberedAnswer(lasting.id_of(kind), answer, kind, NOON, "cli"))
    return file


@pytest.fixture
def house_rules(sandbox):
    sandbox.commit({"CLAUDE.md": "See @docs/team.md\n", "docs/team.md": "Never push to main.\n"})


async def test_limits_and_files_are_listed_with_their_sources(dashboard, sandbox, house_rules):
    sandbox.prompt("Refactor auth. Don't touch the migrations.")
    async with dashboard("rules") as pilot:
        await reads(pilot, "Never push to main.” docs/team.md")
        await reads(pilot, "the migrations.” you said")
        await reads(pilot, "file CLAUDE.md file docs/team.md")


@pytest.mark.parametrize("mouse", [False, True], ids=["key", "mouse"])
async def test_an_answer_is_forgotten_after_a_yes(dashboard, context, answers, mouse):
    async with dashboard("rules") as pilot:
        await sees(pilot, WRITES)
        await (click_text(pilot, WRITES) if mouse else pilot.press("j"))
        await sees(pilot, f"Never: {WRITES}")
        await pilot.press("d")
        await sees(pilot, "Forget this rule?")
        await pilot.press("escape")
        await (click_text(pilot, "d Forget") if mouse else pilot.press("d"))
        await sees(pilot, "y Forget")
        await (click_text(pilot, "y Forget") if mouse else pilot.press("y"))
        await until(pilot, lambda: WRITES not in screen_text(pilot.app))
    assert [each.words for each in lasting.remembered_answers(context)] == [PUSHES]


@pytest.mark.parametrize(
    ("key", "text", "call", "decision"),
    [
        ("1", "migrations/**", write("migrations/1.sql"), "deny"),
        ("2", "*.lock", write("uv.lock"), "ask"),
        ("3", "git push", bash("cd . && git push origin x"), "deny"),
        ("4", "touch", bash("touch a"), "ask"),
    ],
)
async def test_a_rule_is_added_and_binds(dashboard, sandbox, key, text, call, decision):
    async with dashboard("rules") as pilot:
        await click_text(pilot, "+ Add")
        await sees(pilot, "A rule for project")
        await pilot.press(key)
        await sees(pilot, "⏎ Save")
        await pilot.press(*text, "enter")
        await sees(pilot, "d Forget")
    sandbox.prompt("Do whatever is needed: write it, touch it and push it.")
    assert sandbox.before(*call).decision == decision


async def test_a_rule_that_is_refused_keeps_its_text(dashboard, context):
    async with dashboard("rules") as pilot:
        await pilot.press("+")
        await click_text(pilot, "Never run")
        await sees(pilot, "How the command starts")
        await pilot.press(*"git 'push", "enter")
        await until(pilot, lambda: "How the command starts" not in screen_text(pilot.app))
        assert pilot.app.focused.text == "git 'push"
    async with dashboard("rules") as pilot:
        await pilot.press("+")
        await click_text(pilot, "Never run")
        await sees(pilot, "git 'push")
    assert lasting.remembered_answers(context) == []


async def test_a_house_rule_is_added_to_the_project_that_was_chosen(dashboard, context, sandbox):
    (other := sandbox.root / "elsewhere").mkdir()
    context.storage.history.record(past_check(1, project=str(other)))
    async with dashboard("rules") as pilot:
        await pilot.press("#")
        await click_text(pilot, "elsewhere")
        await sees(pilot, "Rules · elsewhere")
        await pilot.press("+", "5")
        await sees(pilot, "The judge is shown it")
        await pilot.press(*"No", "ctrl+j", *"tabs", "enter")
        await reads(pilot, "Saved. A house rule in your words: No tabs")
    assert lasting.remembered_answers(context) == []
    assert len(lasting.remembered_answers(context.in_project(str(other)))) == 1


async def test_a_damaged_file_of_answers_is_reported(dashboard, answers):
    answers.path.write_text("{")
    async with dashboard("rules") as pilot:
        await reads(pilot, "The rules can't be read")
        name = answers.path.name  # the path wraps at a place that depends on its length
        await until(pilot, lambda: name in flowing_text(pilot.app).replace(" ", ""), name)


def test_snapshot(snapshot_of, answers, house_rules):
    assert snapshot_of("rules", lambda pilot: sees(pilot, "docs/team.md"))
