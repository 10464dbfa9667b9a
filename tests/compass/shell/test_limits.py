"""The stated limits on a command's length, nesting and steps."""

import pytest

from compass.shell.model import MAX_CODE_CHARS, MAX_COMMAND_CHARS, MAX_NESTING, MAX_STEPS
from tests.support.effects import effect, summary
from tests.support.holds import REQUEST, bash, logged


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("cat <<E\n" + "x" * 1_000_001, "longer than 1,000,000 characters"),
        ("ls " + "a " * 50_000, "100,000 characters outside literal heredocs"),
        ("a|" * 40_000, "2,000 `|` signs"),
        ("echo " + "$(echo " * 100 + ")" * 100, "40 levels"),
        ("echo " + '"$(echo ' * 5000 + "#", "40 levels"),
        ("(" * 20_000 + "ls" + " )" * 20_000, "40 levels"),
        ("{ " * 5000 + "ls" + "; }" * 5000, "40 levels"),
        ("sudo " * 5000 + "ls", "40 levels"),
        ('x=\'eval "$x"\'; eval "$x"', "40 levels"),
        ("ls;" * 6000, "5,000 steps"),
        ("".join(f"f{n + 1}() {{ f{n}; f{n}; }}; " for n in range(25)) + "f25", "5,000 steps"),
        ("python <<'E'\n" + "a = b(1)\n" * 100_000, "50,000 characters of Python"),
        ("python <<'E'\nf'" + "{a}" * 100_000 + "'", "50,000 characters of Python"),
        ("node <<'E'\n" + "a = b(1)\n" * 100_000, "50,000 names, strings and signs"),
        ("f() { echo " + "a" * 50_000 + "; }; " + "f; " * 9, "repeats more than 400,000"),
    ],
    ids=range(15),
)
def test_past_a_limit_is_a_write_that_names_the_limit(command, limit):
    found = effect(command)
    assert (found.kind, bool(found.targets)) == ("write", True)
    assert limit in found.over_limit


@pytest.mark.parametrize(
    "command",
    [
        "cat <<E\n" + "some text\n" * 90_000 + "E",
        " && ".join(["ls"] * 2000),
        "echo " + "$(echo " * 20 + ")" * 20,
        "a=xx; " + "a=$a$a; " * 200 + "echo $a",
        "echo " + "{a,b}" * 100,
        "ls | sort | head\nls 2>/dev/null\n" * 200,
        "python <<'E'\nprint('''" + "it's text\n" * 90_000 + "''')",
        "for a in {1..99}; do echo " + "a" * 50_000 + "; done",
    ],
    ids=range(8),
)
def test_large_commands_within_the_limits_are_read(command):
    assert summary(command) == "read"


def test_a_parse_that_outlasts_its_time_is_stopped(monkeypatch):
    monkeypatch.setattr("compass.shell.syntax.MAX_PARSE_SECONDS", -1)
    assert "s to parse" in effect(")" * 90_000).over_limit


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (lambda size: "cat <<E\n".ljust(size, "x"), MAX_COMMAND_CHARS),
        (lambda size: "ls ".ljust(size, "x"), MAX_CODE_CHARS),
        (lambda size: "echo " + "$(echo " * size + ")" * size, MAX_NESTING),
        (lambda size: 'a=x"$(' * size + "ls" + ')"' * size, MAX_NESTING),
        (lambda size: "for a in b; do " * size + "ls" + "; done" * size, MAX_NESTING),
        (lambda size: "sudo " * size + "ls", MAX_NESTING),
        (lambda size: "ls;" * size, MAX_STEPS),
    ],
    ids=["length", "code", "substitutions", "quotes", "loops", "wrappers", "steps"],
)
def test_each_limit_is_where_it_is_stated(build, limit):
    assert summary(build(limit)) == "read"
    assert effect(build(limit + 1)).over_limit


def test_the_user_is_told_which_limit_and_no_model_is_asked(sandbox, api):
    sandbox.prompt(f"{REQUEST} [compass:skip]")
    commands = {
        "1,000,000 characters": "cat <<E\n" + "x" * MAX_COMMAND_CHARS,
        "40 levels": "echo " + "$(echo " * 50 + ")" * 50,
        "5,000 steps": "ls;" * 6000,
        "50,000 characters of Python": "python <<'E'\n" + "a = b(1)\n" * 100_000,
    }
    for limit, command in commands.items():
        reply = sandbox.before(*bash(command))
        assert reply.decision == "ask" and limit in reply.reason
        sandbox.prompt(f"{REQUEST} [compass:skip]")
    assert logged(sandbox, "reason") == ["over_limit"] * len(commands)
    assert api.judge_requests == []
