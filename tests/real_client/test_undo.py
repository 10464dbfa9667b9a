"""The real Claude Code changes files in every way, and they all come back."""

import re

from tests.real_client.shop import FINISHED
from tests.support.scripted_api import say, score, use
from tests.support.turns import tree


def shell(command):
    return use("Bash", command=command)


def test_a_turn_comes_back_byte_for_byte_and_the_agent_is_told(shop, sandbox, api):
    project, outside = sandbox.project, sandbox.home / "outside"
    sandbox.commit({".gitignore": ".env\ndata/\n", "a.py": "a=1\n", "b.py": "b=1\n", "c.py": ""})
    sandbox.git("clone", "-q", ".", "../library")
    sandbox.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", "../library", "lib")
    sandbox.git("commit", "-qm", "Add the library")
    sandbox.git("worktree", "add", "-q", "../tree")
    outside.mkdir()
    sandbox.write(
        {
            "a.py": "a=2\r\n",
            "c.py": "c=1\n",
            "lib/a.py": "draft\n",
            "../tree/a.py": "draft\n",
            ".env": "MODE=dev\n",
            "data/rows.csv": "a,b\n",
            "notes/run.sh": "#!/bin/sh\n",
            "draft.txt": "draft\n",
            outside / "shop.toml": "theme = 'dark'\n",
            "../bin/black": "#!/bin/sh\nsed -i 's/=/ = /' \"$@\"\n",
            "../bin/chore": "#!/bin/sh\nrm billing/invoice.py; echo made > made.txt\n",
        }
    )
    for name in ("notes/run.sh", "../bin/black", "../bin/chore"):
        (project / name).chmod(0o755)
    (project / ".env").chmod(0o600)
    roots = (project, outside, sandbox.root / "tree")
    before = tree(*roots)
    api.judge(score(0.95))
    commands = [
        *("rm -rf notes data", "git checkout -- a.py", "git reset --hard", "git clean -fdx"),
        *("git -C lib checkout -- .", "git -C ../tree checkout -- .", "mv c.py d.py"),
        *(f"sed -i s/dark/light/ {outside}/shop.toml", "black b.py", "chore"),
    ]

    window = shop.start(*map(shell, commands), *shop.asked_write(), shop.stray_write)
    window.wait_for(FINISHED)
    window.wait_for("takes the turn back")

    after, repository = tree(*roots), tree(project / ".git")
    (turn,) = sandbox.json("turns")
    assert len([write for write in turn["writes"] if write["paths"]]) == len(commands) + 2
    (id,) = re.findall(r"compass\s+undo\s+(\w+)", window.screen)
    sandbox.compass("undo", id, "--yes", check=True)
    assert tree(*roots) == before

    api.agent(say("I see."))
    window.say("Where do things stand?")
    window.wait_for("I see.")
    assert shop.agent_has_heard("The user undid some of your changes")
    assert shop.agent_has_heard("notes/run.sh")

    sandbox.compass("redo", "--yes", check=True)
    assert (tree(*roots), tree(project / ".git")) == (after, repository)


def test_an_unattended_turn_in_a_folder_with_no_git(sandbox, api, claude):
    sandbox.write({"notes/a.txt": "a\n", "tidy": "rm -r notes; echo made > made.txt"})
    sandbox.compass("install", check=True)
    before = tree(sandbox.project)
    api.judge(score(0.95))
    api.agent(shell("sh tidy"))

    claude.run("Run the tidy script.")

    assert not (sandbox.project / "notes").exists()
    sandbox.compass("undo", "--yes", check=True)
    assert tree(sandbox.project) == before
