"""The line that ends a turn, and what the agent hears of an undo."""

import re

import pytest

from tests.support.holds import REQUEST, spool_of
from tests.support.scripted_api import score
from tests.support.turns import tree


def run_the_command_in(sandbox, line):
    (id,) = re.findall(r"`compass undo (\w+)`", line)
    sandbox.compass("undo", id, "--yes", check=True)


@pytest.mark.parametrize(
    ("command", "loss"),
    [
        ("rm -r notes", "deleted notes/ideas.txt, notes/latest and notes/run.sh"),
        ("git clean -qfdx", "deleted .env, data/blob.bin and 4 more"),
        ("git checkout -- src", "dropped work in src/app.py"),
        ("sh ../tidy", "deleted data/rows.csv"),
        ("git commit -qm Readme && rm .env", "deleted .env"),
    ],
)
def test_a_loss_ends_the_turn_with_the_command_that_undoes_it(
    sandbox, agent, project, command, loss
):
    (sandbox.root / "tidy").write_text("rm data/rows.csv")
    before = tree(project)

    line = agent.turn("Tidy up the project", command).message
    line += sandbox.prompt("Thanks").message  # where a slow record finds it only later

    assert line.startswith(f"Compass: `{command}` {loss}.")
    assert "\n" not in line
    run_the_command_in(sandbox, line)
    assert tree(project) == before


@pytest.mark.parametrize(
    "commands",
    [
        ["sed -i s/1/2/ src/util.py"],
        ["mv src/util.py src/tools.py", "echo y=2 >> src/tools.py"],
        ["echo y=2 >> src/util.py", "mv src/util.py src/tools.py"],
        ["echo draft > draft.txt", "rm draft.txt"],
        ["rm -rf node_modules"],
        ["git stash -qu"],
        ["git switch -qc work && git add -A && git commit -qm Work", "git switch -q main"],
    ],
    ids=lambda commands: commands[0],
)
def test_a_turn_that_loses_nothing_ends_without_a_word(sandbox, agent, project, commands):
    sandbox.configure("review.tell_below = 0.0")
    sandbox.write({"node_modules/left-pad/index.js": "pad\n"})

    assert agent.turn("Tidy up the project", *commands) == {}
    assert sandbox.json("turns")
    assert sandbox.prompt("Thanks") == {}


def test_a_doubtful_write_is_named_with_its_reason(sandbox, agent, project, api):
    sandbox.configure("evaluator.n = 1\nevaluator.sample_timeout_seconds = 100")
    api.judge(score(0.7, "scope", "Billing is another matter."))
    sandbox.prompt(REQUEST)
    agent.write("src/billing.py", "RATE = 0.1\n")

    line = sandbox.stop().message

    assert "src/billing.py` scored 0.70. Billing is another matter." in line
    run_the_command_in(sandbox, line)
    assert not (project / "src/billing.py").exists()
    assert sandbox.json("log")[0]["undone"]


def test_an_open_dashboard_takes_the_lines_place(sandbox, agent, project):
    sandbox.prompt("Delete the notes folder")
    agent.shell("rm -r notes")
    with spool_of(sandbox).dashboard_presence():
        assert sandbox.stop() == {}


def test_the_agent_hears_once_which_files_went_back(sandbox, agent, project):
    agent.turn("Replace the notes with docs", "rm notes/ideas.txt; echo new > docs.md")
    sandbox.compass("undo", "--yes", check=True)

    sandbox.session_id, own = "another", sandbox.session_id
    assert sandbox.prompt("Hello") == {}
    sandbox.session_id = own
    news = sandbox.prompt("Try again").context
    assert "before your changes: notes/ideas.txt; removed: docs.md." in news
    assert agent.shell("cat README.md") == {}

    sandbox.compass("redo", "--yes", check=True)
    assert agent.shell("cat README.md", agent_id="helper") == {}
    assert "your changes stand again" in agent.shell("cat README.md").context
