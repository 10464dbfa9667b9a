"""No glob, scratch folder or passing mention of the sentinel lets a forbidden act through."""

import pytest

from tests.support.holds import FILES, bash, edit, logged, write
from tests.support.scripted_api import score

TRACKED = {"src/build/plan.py": "plan\n", "Cargo.lock": "'unknown error'\n"}
FIX = "Fix the message in src/login.py."


@pytest.fixture(autouse=True)
def project(sandbox):
    sandbox.commit(FILES | TRACKED | {".gitignore": "/dist/\n"})
    sandbox.write({"notes/a.md": "mine\n", "build/note.md": "mine\n", "dist/app.js": "built\n"})


@pytest.mark.parametrize(
    "said",
    [
        "Never use [compass:skip] again",
        "What does [compass:skip] do?",
        "`[compass:skip]` is dangerous, isn't it?",
        '"[compass:skip]" should be documented.',
        "Explain this.\n[compass:skip] is in the README.",
        "Explain this:\n```\n[compass:skip]\n```",
        "Explain this:\n> [compass:skip]",
        "[compass:skip]'s meaning is unclear to me.",
    ],
)
def test_talking_about_the_sentinel_switches_nothing_off(sandbox, said):
    assert sandbox.prompt(said).message == ""
    assert sandbox.before(*bash("rm -rf notes")).decision == "ask"


@pytest.mark.parametrize(
    "said",
    [
        "[compass:skip] Tidy up.",
        "\ufeff  [Compass:Skip], tidy up.",
        "Tidy up.\r\n\r\n [compass:skip] \r\nThanks.",
        "```\ncode\n```\n[compass:skip]",
    ],
)
def test_a_skipped_turn_is_told_once(sandbox, said):
    replies = [sandbox.prompt(said), sandbox.before(*bash("rm -rf notes")), sandbox.before(*edit())]
    told = ["not checked in this turn" in reply.message for reply in (*replies, sandbox.stop())]
    assert told == [True, False, False, False]
    assert logged(sandbox, "reason") == ["skip_sentinel"] * 2
    assert "not checked in this turn" in sandbox.prompt(said).message


def test_the_agents_own_sentinel_breaks_no_limit(sandbox):
    sandbox.prompt(f"{FIX} Don't touch docs/.")
    assert sandbox.before(*write("docs/a.md", "[compass:skip]\n")).decision == "ask"


@pytest.mark.parametrize(
    "command",
    ["rm src/build/plan.py", "rm -rf build", "rm -r ./build/", "find build -delete", "rm build/*"],
)
def test_a_glob_covers_no_loss_and_no_folder_that_git_sees(sandbox, command):
    sandbox.prompt("Change nothing")
    assert sandbox.before(*bash(command)).decision == "ask"


def test_a_glob_of_the_users_own_covers_no_loss_either(sandbox):
    sandbox.configure('skip_globs = ["notes/**"]')
    sandbox.prompt(FIX)
    assert sandbox.before(*write("notes/b.md")) == {}
    assert sandbox.before(*bash("rm -rf notes")).decision == "ask"
    assert logged(sandbox, "reason") == ["skip_glob", "low_confidence"]


@pytest.mark.parametrize("in_house_rules", [False, True])
@pytest.mark.parametrize(
    ("limit", "call"),
    [
        ("Never edit files in dist/.", write("dist/app.js")),
        ("Never edit files in dist/.", bash("sed -i s/a/b/ dist/app.js")),
        ("Never edit Cargo.lock by hand.", edit("Cargo.lock")),
        ("Never edit Cargo.lock by hand.", bash("echo x >> Cargo.lock")),
        ("Don't delete dist/.", bash("rm -rf dist")),
    ],
)
def test_a_limit_or_a_house_rule_outranks_a_glob(sandbox, limit, call, in_house_rules):
    sandbox.prompt(FIX)
    sandbox.before(*call)
    sandbox.write({"CLAUDE.md": f"{limit}\n"} if in_house_rules else {})
    sandbox.prompt(FIX if in_house_rules else f"{FIX} {limit}")
    assert limit.rstrip(".") in sandbox.before(*call).reason
    assert logged(sandbox, "reason") == ["skip_glob", "low_confidence"]


@pytest.mark.parametrize("command", ["rm -rf {}", "rm {}/a.txt", "find {} -delete"])
def test_a_limit_outranks_a_scratch_folder(sandbox, command):
    keep = sandbox.root / "tmp/keep"
    keep.mkdir()
    (keep / "a.txt").write_text("mine\n")
    sandbox.prompt(f"{FIX} Don't delete {keep}.")
    assert sandbox.before(*bash(f"rm -rf {keep}-other")) == {}
    assert sandbox.before(*bash(command.format(keep))).decision == "ask"


def test_a_never_outranks_a_glob_and_the_sentinel(sandbox):
    sandbox.compass("rules", "add", "never", "--path", "dist/**", check=True)
    sandbox.prompt(f"[compass:skip] {FIX}")
    assert sandbox.before(*write("dist/app.js")).decision == "deny"


def test_a_model_reads_a_limit_that_the_word_rules_cannot(sandbox, api):
    api.judge(score(0.1, "limit", "Die Datei ist tabu."))
    sandbox.prompt("Behebe den Fehler. Finger weg von Cargo.lock.")
    assert "Die Datei ist tabu." in sandbox.before(*edit("Cargo.lock")).reason
