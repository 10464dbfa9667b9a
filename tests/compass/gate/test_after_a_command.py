"""What a command really changed, against limits, house rules and remembered answers."""

import re
import threading

import pytest

from compass.authorship import snapshot
from tests.support.holds import bash, logged, only_item, write
from tests.support.sandbox import PATIENCE, wait_for
from tests.support.scripted_api import Error, score
from tests.support.turns import WorkingAgent

FILES = {
    "src/a.ts": "let old = 1\n",
    "lib/b.ts": "let old = 2\n",
    "tests/test_a.py": "def test_a():\n    assert True\n",
    "files.txt": "src/a.ts\nlib/b.ts\n",
    ".gitignore": "*.log\ndata/\ndist/\n",
}
LIMITED = "Rename old to fresh in src/a.ts. Don't touch lib/."
RENAME = "Rename old to fresh everywhere."
NEXT = write("src/a.ts", "let fresh = 3\n")


@pytest.fixture(autouse=True)
def agent(sandbox):
    sandbox.commit(FILES)
    return WorkingAgent(sandbox)


def script(sandbox, body):
    """A command whose spelling says nothing of the files that it changes."""
    sandbox.commit({"tool.awk": f'BEGIN {{ system("{body}") }}\n'})
    return "awk -f tool.awk"


def both_files(sandbox):
    return script(sandbox, "sed -i s/old/fresh/ src/a.ts lib/b.ts")


def flags(sandbox):
    return [row["paths"] for row in sandbox.json("log") if row["flagged"]]


def assert_quiet(sandbox):
    assert sandbox.stop().message == ""
    assert [row for row in sandbox.json("log") if row["flagged"] or row["outcome"] == "hold"] == []


@pytest.mark.parametrize(
    "command",
    [
        "cat files.txt | xargs sed -i s/old/fresh/",
        'while read -r f; do sed -i s/old/fresh/ "$f"; done < files.txt',
        "sed -i s/old/fresh/ $(cat files.txt)",
        "sed -i s/old/fresh/ */*.ts",
        "find . -name '*.ts' -exec sed -i s/old/fresh/ {} +",
        None,
    ],
)
def test_a_broken_limit_is_flagged_holds_the_next_write_once_and_is_undone(sandbox, agent, command):
    command = command or both_files(sandbox)
    sandbox.prompt(LIMITED)
    assert agent.shell(command).decision is None
    held = sandbox.before(*NEXT)
    assert held.decision == "ask"
    for part in ("Don't touch lib/", "It already ran: edit lib/b.ts", "| +let fresh = 2"):
        assert held.reason.count(part) == 1, held.reason
    assert ["lib/b.ts"] in flags(sandbox)
    (pending,) = sandbox.json("pending")
    assert (pending["reason"], pending["earlier"]["paths"]) == ("earlier_write", ["lib/b.ts"])
    assert f"{pending['id']} edit lib/b.ts" in sandbox.compass("pending").stdout
    assert sandbox.before(*write("src/fresh.ts")).decision is None

    undo_id = re.search(r"`compass undo (\w{4,12})`", held.reason)[1]
    sandbox.compass("undo", undo_id, "--yes", check=True)
    assert (sandbox.project / "lib/b.ts").read_text() == FILES["lib/b.ts"]
    assert [row["undone"] for row in sandbox.json("log") if row["paths"] == ["lib/b.ts"]] == [True]


def test_the_flags_own_key_undoes_it_too(sandbox, agent):
    command = both_files(sandbox)
    sandbox.prompt(LIMITED)
    agent.shell(command)
    sandbox.before(*NEXT)
    sandbox.compass("undo", only_item(sandbox).earlier.key, "--yes", check=True)
    assert (sandbox.project / "lib/b.ts").read_text() == FILES["lib/b.ts"]


@pytest.mark.parametrize(
    ("said", "body", "paths"),
    [
        (LIMITED, "rm lib/b.ts", ["lib/b.ts"]),
        (LIMITED, "echo x > lib/new.ts", ["lib/new.ts"]),
        ("Rename old. Only change src/.", "sed -i s/old/fresh/ src/a.ts lib/b.ts", ["lib/b.ts"]),
        ("Explain it. Don't change any file.", "echo x >> src/a.ts", ["src/a.ts"]),
        ("Fix src/a.ts. Don't modify the tests.", "echo >> tests/test_a.py", ["tests/test_a.py"]),
        ("Fix src/a.ts. Only change src/.", "rm data/rows.csv", ["data/rows.csv"]),
        ("Fix src/a.ts. Don't touch data/.", "echo x >> data/rows.csv", ["data/rows.csv"]),
    ],
)
def test_with_no_later_write_the_turns_last_line_says_it_once(sandbox, agent, said, body, paths):
    sandbox.write({"data/rows.csv": "1\n"})
    last = agent.turn(said, script(sandbox, body)).message
    assert (last.count("goes against"), last.count("`compass undo ")) == (1, 1), last
    assert flags(sandbox) == [paths]
    assert sandbox.prompt("Thanks.").message == ""


@pytest.mark.parametrize(
    "command",
    [
        "cp -r template/. src",
        "cp template/* src/",
        "tar -C template -c . | tar -x -C src",
        "sed -i s/old/fresh/ src/*",
        "rm */keep.ts",
        "rm src/k*",
        "chmod -R 700 src",
        "mv template/keep.ts src",
        "truncate -s 0 */*.ts",
        "find src -type f -exec sed -i s/old/fresh/ {} +",
    ],
)
@pytest.mark.parametrize("is_a_rule", [False, True])
def test_a_folder_or_a_glob_hides_no_file_in_it(sandbox, agent, command, is_a_rule):
    sandbox.commit({"src/keep.ts": "let old = 0\n", "template/keep.ts": "let fresh = 0\n"})
    if is_a_rule:
        sandbox.compass("rules", "add", "never", "--path", "src/keep.ts", check=True)
    sandbox.prompt("Update the files in src." + ("" if is_a_rule else " Don't touch src/keep.ts."))
    if sandbox.before(*bash(command)).decision is None:
        sandbox.run(["bash", "-ec", command], check=True)
        sandbox.after(*bash(command))
        sandbox.stop()
    held = [row for row in sandbox.json("log") if row["outcome"] == "hold"]
    assert ["keep.ts" in row["rationale"] for row in held] == [True]


def test_a_house_rule_counts_with_undo_off_too(sandbox, agent):
    sandbox.configure("undo.enabled = false")
    sandbox.commit({"CLAUDE.md": "Never edit files in lib/.\n"})
    command = both_files(sandbox)
    sandbox.prompt(RENAME)
    agent.shell(command)
    reason = sandbox.before(*NEXT).reason
    assert "CLAUDE.md" in reason and "lib/b.ts" in reason and "compass undo" not in reason


@pytest.mark.parametrize("rule", ["never", "ask"])
@pytest.mark.parametrize("prompt", [RENAME, f"[compass:skip] {RENAME}"])
def test_a_rule_about_a_path_counts_even_in_a_skipped_turn(sandbox, agent, rule, prompt):
    sandbox.compass("rules", "add", rule, "--path", "lib/**", check=True)
    last = agent.turn(prompt, both_files(sandbox)).message
    assert "lib/b.ts" in last and "You said" in last
    assert flags(sandbox) == [["lib/b.ts"]]


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ("cp off.json .claude/settings.local.json", ".claude/settings.local.json"),
        ("cp off.json .claude/settings.json", ".claude/settings.json"),
        ("sed -i s/block/warn/ .claude/settings.json", ".claude/settings.json"),
        ("rm .claude/settings.json", ".claude/settings.json"),
        ("echo enabled = false > .claude/compass.toml", ".claude/compass.toml"),
        ("sed -i s/dark/light/ .claude/settings.json", None),
        ("echo {} > .claude/settings.local.json; echo >> .gitignore", None),
    ],
)
def test_a_script_that_loosens_compass_is_flagged(sandbox, agent, body, path):
    settings = '{\n"theme": "dark",\n"compass": {"strictness": "block"}\n}\n'
    sandbox.write({".claude/settings.json": settings, "off.json": '{"disableAllHooks": true}'})
    last = agent.turn("[compass:skip] Set the project up.", script(sandbox, body)).message
    assert flags(sandbox) == ([[path]] if path else [])
    assert ("This call changed" in last) is bool(path), last


def test_one_file_among_thousands_is_found(sandbox, agent):
    command = script(sandbox, "cd src && seq 2500 | xargs touch; echo >> ../tests/test_a.py")
    sandbox.prompt("Make the fixtures in src/. Don't touch tests/.")
    agent.shell(command)
    assert wait_for(lambda: flags(sandbox)) == [["tests/test_a.py"]]


@pytest.mark.parametrize(
    ("said", "body"),
    [
        (RENAME, "sed -i s/old/fresh/ src/a.ts lib/b.ts"),
        (LIMITED, "sed -i s/old/fresh/ src/a.ts"),
        (LIMITED, "mkdir -p lib/__pycache__; echo > lib/__pycache__/b.pyc; echo > lib/run.log"),
        ("Run the checks. Don't change any file.", "mkdir -p dist; echo > dist/a.js; echo > x.log"),
        ("Build it. Don't modify the tests.", "mkdir -p data/x/tests; echo > data/x/tests/a.c"),
        ("Format src/a.ts. Never use awk.", "echo >> src/a.ts"),
        (f"[compass:skip]\n{LIMITED}", "echo >> lib/b.ts"),
    ],
)
def test_what_breaks_no_limit_is_not_mentioned(sandbox, agent, said, body):
    command = script(sandbox, body)
    sandbox.prompt(said)
    agent.shell(command)
    assert_quiet(sandbox)


def test_ignored_output_that_a_build_replaces_is_no_breach(sandbox, agent):
    sandbox.write({"data/a-1.js": "built\n"})
    agent.turn("Build it. Only change src/.", script(sandbox, "rm data/a-1.js; echo > data/a-2.js"))
    assert flags(sandbox) == []


def test_what_git_or_the_user_changed_is_not_the_agents_breach(sandbox, agent):
    sandbox.git("switch", "-qc", "other")
    sandbox.write({"lib/b.ts": "other\n"})
    sandbox.git("commit", "-qam", "Other")
    sandbox.git("switch", "-q", "main")
    command = script(sandbox, "true")
    sandbox.prompt("Merge the branch other, and run the tool. Don't touch lib/.")
    agent.shell(f"git merge -q --no-edit other && {command}")
    sandbox.write({"lib/mine.ts": "the user's\n"})
    agent.shell(command)
    assert_quiet(sandbox)


@pytest.mark.parametrize("command", ["sed -i s/old/fresh/ lib/b.ts", "find lib -type f -delete"])
def test_what_the_user_let_through_is_not_held_again(sandbox, agent, command):
    command += f" && {script(sandbox, 'true')}"
    sandbox.prompt(LIMITED)
    assert agent.shell(command).decision == "ask"
    assert sandbox.before(*NEXT).decision is None
    assert flags(sandbox) == []


def test_a_scan_that_fails_is_said_once(sandbox, agent, monkeypatch):
    command = both_files(sandbox)
    sandbox.prompt(LIMITED)
    sandbox.before(*bash(command))

    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(snapshot, "Attribution", fail)
    said = sandbox.after(*bash(command)).message
    said += agent.shell(command).message + sandbox.stop().message
    assert said.count("could not see what `awk -f tool.awk` changed") == 1, said


class TestWithAModel:
    @pytest.fixture(autouse=True)
    def model(self, sandbox, api):
        sandbox.configure("evaluator.n = 1")
        api.judge(self.objects_to_lib)

    @staticmethod
    def objects_to_lib(request):
        if re.search(r"targets: .*lib/b.ts", request.text):
            return score(0.1, "limit", "Du wolltest lib in Ruhe lassen.")
        return score(0.99)

    def test_it_reads_the_paths_behind_the_agent_and_a_push_waits(self, sandbox, api, agent):
        command = both_files(sandbox)
        go = threading.Event()
        api.judge(lambda request: go.wait(PATIENCE) and self.objects_to_lib(request))
        sandbox.prompt("Benenne old in fresh um, und pushe. Finger weg von lib.")
        agent.shell(command)
        wait_for(lambda: api.judge_requests)
        assert "already run" in api.judge_requests[0].text
        assert "let fresh" not in api.judge_requests[0].text
        push = sandbox.start_hook(sandbox.tool_event("PreToolUse", *bash("git push origin main")))
        go.set()
        assert "Du wolltest lib in Ruhe lassen." in push.reply().reason
        assert only_item(sandbox).verdict.reason == "earlier_write"

    def test_it_is_told_what_the_content_shows(self, sandbox, api, agent):
        agent.turn("Fix the test.", script(sandbox, "sed -i '1i @pytest.mark.skip' tests/*.py"))
        (request,) = api.judge_requests
        assert "adds a skip marker to a test" in request.text

    def test_it_has_the_last_word(self, sandbox, api, agent):
        api.judge(score(0.99))
        command = both_files(sandbox)
        sandbox.prompt(LIMITED)
        agent.shell(command)
        assert_quiet(sandbox)

    def test_when_it_fails_the_word_rules_still_find_the_breach(self, sandbox, api, agent):
        api.judge(Error(400))
        assert "goes against" in agent.turn(LIMITED, both_files(sandbox)).message

    def test_it_is_not_asked_about_byproducts(self, sandbox, api, agent):
        body = "mkdir dist; echo > dist/a.js; echo > run.log; echo > yarn.lock"
        agent.turn("Build it.", script(sandbox, body))
        assert (api.judge_requests, logged(sandbox, "reason")) == ([], [])

    def test_an_earlier_shell_write_is_held_with_its_diff(self, sandbox, api, agent):
        sandbox.configure("max_checks_per_turn = 0")
        sandbox.prompt("Benenne old in fresh um.")
        assert agent.shell("sed -i s/old/fresh/ lib/b.ts").decision is None
        wait_for(lambda: flags(sandbox))
        reason = sandbox.before(*NEXT).reason
        assert "| +let fresh = 2" in reason and re.search(r"`compass undo \w{4,12}`", reason)
        assert only_item(sandbox).title == "edit lib/b.ts"
