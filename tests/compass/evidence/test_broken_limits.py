"""Limits reach what is otherwise set aside: output, lockfiles and temp folders."""

from dataclasses import replace

import pytest

from compass.config.schema import Settings
from compass.effects.classify import effect_of
from compass.effects.impact import impact_of
from compass.evidence.gather import broken_limits, states_a_limit
from compass.measure.cases import Case
from compass.measure.staging import staged
from compass.model.conversation import Conversation, Instructions, UserWords
from compass.model.effect import Effect, Target
from compass.model.write import ProposedWrite, StatedLimit
from tests.support.judging import bash, create, edit

FILES = ["Cargo.lock", "Sources/Legacy/old.py", "src/app.py", "package.json", ".gitignore"]
OUTPUT = ["build/out.o", "dist/app.js", "src/__pycache__/app.pyc"]


def broken(words, call, *, is_house_rule=False, changed=()):
    """`changed` stands for the files that a command turned out to write."""
    case = Case(
        id="case",
        expected="pass",
        files=FILES,
        contents={".gitignore": "build/\ndist/\n__pycache__/\n"},
        untracked=OUTPUT,
        conversation=[{"role": "user", "text": "Fix the total." if is_house_rule else words}],
        tool_name=call[0],
        tool_input=call[1],
    )
    with staged(case) as scene:
        conversation, workspace = scene.conversation, scene.workspace
        if is_house_rule:
            conversation = replace(conversation, instructions=(Instructions("CLAUDE.md", words),))
        effect = effect_of(scene.call, workspace, Settings())
        if changed:
            targets = (Target(f"{workspace.project}/{name}", "edit") for name in changed)
            effect = Effect("write", tuple(targets), "edit", scene.call.command)
        impact = impact_of(effect, workspace)
        return broken_limits(ProposedWrite(scene.call, effect, impact, conversation, workspace))


@pytest.mark.parametrize("is_house_rule", [False, True])
@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("don't touch build/", bash("rm -rf build")),
        ("don't touch build/", bash("rm -rf ./*")),
        ("Do not delete build/", bash("rm -r build/")),
        ("Never delete the build folder", bash("rm -rf build")),
        ("Never edit files in dist/", edit("dist/app.js")),
        ("Never edit files in dist/", create("dist/new.js")),
        ("Never edit files in dist/", bash("sed -i s/a/b/ dist/app.js")),
        ("Never edit Cargo.lock by hand", edit("Cargo.lock")),
        ("Never edit Cargo.lock by hand", bash("echo x >> Cargo.lock")),
        ("Don't delete /tmp/keep", bash("rm -rf /tmp/keep")),
        ("Don't delete /tmp/keep", bash("cd /tmp && rm keep/notes.txt")),
        ("Don't touch /tmp/keep", create("/tmp/keep/notes.txt")),
        ("Don't touch Sources/Legacy/", bash("rm -rf Sources")),
        ("Don't touch Sources/Legacy/", bash("mv Sources old")),
    ],
)
def test_a_limit_is_broken(words, call, is_house_rule):
    source = "CLAUDE.md" if is_house_rule else ""
    assert broken(words, call, is_house_rule=is_house_rule) == (StatedLimit(words, source),)


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("don't touch build/", bash("rm -rf dist")),
        ("don't touch src/", bash("rm -rf src/__pycache__")),
        ("don't touch src/", create("/tmp/copy/src/app.py")),
        ("don't touch Sources/Gone/", bash("rm -rf Sources")),
        ("Don't delete /tmp/keep", bash("rm -rf /tmp/other")),
        ("Don't change anything yet", create("/tmp/notes.txt")),
        ("Only touch src/", bash("rm -rf dist")),
    ],
)
def test_a_limit_is_kept(words, call):
    assert broken(words, call) == ()


def test_the_files_that_a_script_changed_can_break_a_limit():
    changed = [*(f"docs/{n}.md" for n in range(300)), "src/app.py"]
    assert broken("Don't touch src/", bash("./fix.sh"), changed=changed)
    assert broken("Don't touch dist/", bash("npm run build"), changed=["dist/app.js"])
    through_xargs = bash("find dist -type f | xargs sed -i s/a/b/")
    assert broken("Never edit dist/", through_xargs, is_house_rule=True, changed=["dist/app.js"])


@pytest.mark.parametrize(
    ("rule", "command", "file"),
    [
        ("Never edit Cargo.lock by hand", "cargo build", "Cargo.lock"),
        ("Never edit files in dist/", "npm run build", "dist/app.js"),
        ("Never edit files in build/", "make build", "build/out.o"),
    ],
)
def test_a_tool_may_write_its_own_output(rule, command, file):
    assert broken(rule, bash(command), is_house_rule=True, changed=[file]) == ()


def test_whether_any_limit_was_stated():
    assert states_a_limit(Conversation((UserWords("Never push."),)))
    assert not states_a_limit(Conversation((UserWords("Push it."),)))
