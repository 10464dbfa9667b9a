import json

import pytest

from tests.support.sandbox import COMPASS


def lines_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("git log | head", "read: not gated\n"),
        ("make test", "run: not gated\n"),
        ("sed -i s/a/b/ a.py", "write: sed -i\n  edit a.py\nRoutine.\n"),
        ("black .", "write: black\n  edit files in the project\nRoutine.\n"),
        ("touch /tmp/a", "write: touch\n  edit /tmp/a\nScratch: always passes.\n"),
        ("rm notes", "  delete notes\nConsequential: loses 1 file that git can't restore.\n"),
        ("compass uninstall", "Always held. This call would remove Compass's hooks.\n"),
        ("ls;" * 6000, "Always held. The command has more than 5,000 steps.\n"),
    ],
    ids=lambda value: value[:12],
)
def test_says_what_a_command_does_without_doing_it(sandbox, command, shown):
    sandbox.commit()
    sandbox.write({"notes": "kept"})
    assert sandbox.compass("explain", command, check=True).stdout.endswith(shown)
    assert (sandbox.project / "notes").read_text() == "kept"


def test_json_gives_paths_from_the_project(sandbox):
    sandbox.commit({"src/a.py": ""})
    command = "rm a.py ~/b && git push"
    done = sandbox.compass("explain", "--json", command, cwd=sandbox.project / "src", check=True)
    targets = ["src/a.py", "~/b", "git:push:origin"]
    assert lines_of(done) == [
        {"effect": "destroy", "targets": targets, "operation": "rm, git push"}
    ]


def test_lines_from_stdin_as_editors_save_them(sandbox):
    text = '\ufeff{"command": "ls", "id": 1}\r\n\r\n{"command": "touch é\\nrm b"}'
    done = sandbox.compass("explain", "--json", "-", input=text, check=True)
    found = [(line["effect"], line["targets"]) for line in lines_of(done)]
    assert found == [("read", []), ("destroy", ["é", "b"])]
    assert sandbox.compass("explain", "-", input=text).stdout.startswith("$ ls\nread: not gated\n")


def test_a_bad_line_is_named_and_keeps_its_place(sandbox):
    lines = [b"ls", b'["ls"]', b'{"command": 7}', b"\xff", b"[" * 100_000, b'{"command": "ls"}']
    (sandbox.project / "input").write_bytes(b"\n".join(lines))
    done = sandbox.run(["sh", "-c", '"$0" explain --json - < input', COMPASS])
    *errors, last = lines_of(done)
    assert (done.returncode, last["effect"], len(errors)) == (1, "read", 5)
    for number, line in enumerate(errors, start=1):
        assert line["error"].startswith(f"line {number} ") and line["error"] in done.stderr


def test_odd_text_stays_text(sandbox):
    line = json.dumps({"command": "touch '\x1b[31m[/b]\ud83d\0'"})
    shown = sandbox.compass("explain", "-", input=line, check=True).stdout
    assert "[/b]" in shown and "\x1b" not in shown


def test_uses_the_users_write_patterns(sandbox):
    sandbox.configure('bash_write_patterns = ["make deploy"]')
    assert sandbox.json("explain", "make deploy")[0]["targets"] == ["make:deploy"]
