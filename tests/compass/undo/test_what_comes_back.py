"""Through the real hooks, each kind of change is undone and redone byte for byte, with modes."""

import pytest

from tests.support.turns import tree

COMMANDS = {
    "untracked and ignored files": "rm -rf notes data .env",
    "a glob": "rm -f notes/*.txt src/*.py",
    "find": "find . -name '*.py' -delete",
    "checkout": "git checkout -- .",
    "restore": "git restore src/app.py",
    "reset": "git reset -q --hard",
    "clean": "git clean -qfdx",
    "stash": "git stash -q --all",
    "sed": "sed -i 's/main/start/' src/app.py",
    "a rename": "mv src/app.py src/main.py",
    "a renamed folder": "mv notes docs",
    "a rename over a file": "mv notes/ideas.txt src/util.py",
    "a copy": "cp -r notes data/copy",
    "a mode": "chmod 644 notes/run.sh; chmod 755 notes/empty",
    "a redirection": "echo MODE=live > .env; echo more >> README.md",
    "new folders": "mkdir -p a/b/c && touch a/b/c/d",
    "a link": "ln -sfn run.sh notes/latest",
    "a file for a folder": "rm -r notes && echo text > notes",
    "a folder for a file": "rm README.md && mkdir README.md && touch README.md/inside",
    "a formatter": "black src",
    "a script": "./tidy",
    "odd names": "touch $'new\\nline' $'\\xff\\xfe' -- '-rf' '[a]*' 'é ü'",
}
PROGRAMS = {
    "bin/black": 'sed -i "s/=/ = /" "$1"/*.py',
    "project/tidy": "rm -r notes data/rows.csv; echo made > src/made.py; echo 1 >> .env",
}


def undo_and_redo(sandbox, before, *roots):
    roots = roots or [sandbox.project]
    after, repository = tree(*roots), tree(sandbox.project, skip=())
    assert after != before
    sandbox.compass("undo", "--yes", check=True)
    assert tree(*roots) == before
    sandbox.compass("redo", "--yes", check=True)
    assert tree(*roots) == after
    assert tree(sandbox.project, skip=()) == repository


def install_programs(sandbox):
    for name, text in PROGRAMS.items():
        (sandbox.root / name).write_text(f"#!/bin/sh\n{text}\n")
        (sandbox.root / name).chmod(0o755)


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_a_command(sandbox, agent, project, command):
    install_programs(sandbox)
    before = tree(project)
    agent.turn("Tidy up the project", command)
    undo_and_redo(sandbox, before)


def test_write_and_edit(sandbox, agent, project):
    before = tree(project)
    sandbox.prompt("Add a module, and use it")
    agent.write("src/new/module.py", "y = 2\n")
    agent.write("notes/run.sh", "#!/bin/bash\n")
    agent.edit("src/app.py", "2", "3")
    agent.edit("src/app.py", "3", "4")
    sandbox.stop()
    undo_and_redo(sandbox, before)


def test_files_outside_the_project(sandbox, agent, project):
    other = sandbox.home / ".config/shop"
    other.mkdir(parents=True)
    for name in ("a.toml", "b.toml", "c.toml"):
        (other / name).write_text(f"name = '{name}'\n")
    before = tree(other)
    sandbox.prompt("Reset my shop settings")
    agent.write(str(other / "a.toml"), "")
    agent.shell("rm ~/.config/shop/b.toml; sed -i s/name/title/ ~/.config/shop/c.toml")
    sandbox.stop()
    undo_and_redo(sandbox, before, other)


def test_a_submodule(sandbox, agent, project):
    library = sandbox.root / "library"
    sandbox.git("clone", "-q", str(project), str(library))
    sandbox.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(library), "lib")
    sandbox.write({"lib/src/app.py": "unfinished\n", "lib/draft.txt": "draft\n"})
    install_programs(sandbox)
    before = tree(project)
    agent.turn("Reset lib", "cd lib && git checkout -- . && git clean -qfd", "black lib/src")
    undo_and_redo(sandbox, before)


@pytest.mark.parametrize("place", ["../tree", ".claude/worktrees/tree"])
def test_a_worktree(sandbox, agent, project, place):
    sandbox.git("worktree", "add", "-q", place)
    sandbox.project = (project / place).resolve()
    sandbox.write({"src/app.py": "unfinished\n", "notes/a": "a\n", "data/rows.csv": "b\n"})
    (sandbox.project / "tidy").write_text("rm -r notes")
    before, main = tree(sandbox.project), tree(project / "src")
    agent.turn("Start afresh", "git reset -q --hard", "sh tidy", "git clean -qfdx")
    undo_and_redo(sandbox, before)
    assert tree(project / "src") == main


def test_a_folder_with_no_git(sandbox, agent):
    sandbox.write({"notes/a": "a\n", "data/rows.csv": "b\n", "src/util.py": "x=1\n"})
    install_programs(sandbox)
    before = tree(sandbox.project)
    agent.turn("Tidy up", "./tidy", "black src", "rm -r data")
    undo_and_redo(sandbox, before)
