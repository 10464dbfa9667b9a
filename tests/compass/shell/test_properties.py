"""What holds for any command. The examples are seeded in conftest.py."""

import json
import shlex
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from compass.model.workspace import Workspace, default_places
from tests.support.effects import effect, known_programs

SYNTAX = [
    *" \n\t;&|<>(){}[]'\"`$\\#=*?!~,-\0\ud83d\ue000\ue001\ue002\ue003\ue004\ue007é",
    *("&&", "<<", "<<<", "<<E\n", "\nE\n", ">>", "2>&1", "$(", "${", "$((", "))", "[[ ", " ]]"),
    *("if ", "; then ", "; fi", "for a in ", "; do ", "; done", "case a in ", ";; esac", "f() "),
    *("rm ", "echo ", "cd ", "sh -c ", "eval ", "xargs ", "find ", "time ", "export ", "printf "),
    *("a", "a=", "$a", "1", "..", "{1..3}", "%s", "${a%", "${a:-", "$'\\", "$@"),
]
ARGUMENTS = [
    *("", "-", "--", "-c", "-e", "-f", "-i", "-o", "-m", "-d", "-t", "-C", "-X", "-I", "-exec"),
    *(".", "/", "a", "a/b.c", "*", "{}", "a=b", "h:a", "https://", "@", "w a", "open(", "\0", "~"),
    *("add", "api", "run", "rm", "cp", "exec", "push", "clone", "checkout", "config", "set", "s3"),
]
SIMPLE = [
    *("ls -la", "git log -3", "make test", "echo 'a > b'", "rm -rf src", "mv a b", "touch a"),
    *("git push -f", "sed -i s/a/b/ a", "npm install", "find src -name '*.o' -delete"),
    *("python -c \"open('a', 'w')\"", "psql -c 'drop table a'", "git checkout -- a"),
]
WRAPPERS = [
    *("sudo {}", "env A=1 {}", "timeout 5 {}", "nice -n 3 {}", "nohup {}", "command {}"),
    *("uv run {}", "time {}"),
]
CONTEXTS = [
    *("( {} )", "{{ {}; }}", "true && {}", "{} | cat", "{} 2>&1", "{} >/dev/null", "ls\n{}"),
    *("if true; then {}; fi", "for i in 1 2; do {}; done", 'echo "$( {} )"', "cat <( {} )"),
]
SCRIPT_SYNTAX = [
    *SYNTAX,
    *("while ", "; elif ", "a) ", "*) ", ";& ", "shift;", "exit;", "return;", "break;", '"$@"'),
    *("[ a = $1 ]", " == ", ". ./a.sh;", "sh a.sh;", "make a;", "npm run a;", "just a;", "${1:?"),
]
TESTS = [
    *('[ "$1" = a ]', '[ "$2" != b ]', "[[ $1 == a* ]]", '[ -z "$1" ]', 'test -n "${2:-}"'),
    *("[ $# -gt 1 ]", '! [ "$1" = b ]', '[[ "$1" == b || $# -eq 0 ]]', "true", "false"),
]
BRANCHES = [
    *("if TEST; then ACT; fi", "if TEST; then :; else ACT; fi", "TEST && ACT", "TEST || exit; ACT"),
    'if false; then :; elif TEST; then case "$1" in a|-f) ACT;; *) exit;; esac; fi',
    *('f() { TEST || return; ACT; }; f "$@"', "(TEST && exit); ACT"),
    "while [ $# -gt 0 ]; do if TEST; then on=1; break; fi; shift; done; [ $# = 0 ] || ACT",
]
RECIPE_SYNTAX = [
    *"\n\t :;=%$(){}#\\@|,'\"`+*/ab",
    *("a: ", "\n\t", "$(a)", "$(call a,", ":=", "+=", "ifeq (", "else\n", "endif\n", "%a: b\n"),
    *("define a\n", "endef\n", "include Makefile\n", "a = $(a)$(a)\n", "$(MAKE) a", "git push"),
    *("{{", "}}", "alias ", "(a b)", "a b='x':", "#!/bin/sh", "just a"),
]

soup = st.lists(st.sampled_from(SYNTAX), max_size=25).map("".join)
uses = st.builds(
    lambda program, words: shlex.join([program, *words]),
    st.sampled_from([*known_programs(), *["git", "gh", "python", "xargs", "ssh", "sh"] * 20]),
    st.lists(st.sampled_from(ARGUMENTS), max_size=6),
)
commands = soup | uses | st.text() | st.sampled_from(SIMPLE)


def outcome(command):
    found = effect(command)
    return found.kind if found.is_gated else "not gated", found.targets


@settings(max_examples=1500)
@given(commands)
def test_any_text_has_an_effect_and_only_a_write_has_targets(command):
    found = effect(command)
    assert found.kind in ("read", "run", "write", "destroy")
    assert found.is_gated == bool(found.targets) == bool(found.operation)
    assert all(target.name for target in found.targets)


@settings(max_examples=300)
@given(commands)
def test_quoted_text_and_heredoc_bodies_write_nothing(text):
    escaped = "".join("\\" + c if c in '\\"$`' else c for c in text)
    for quoted in (shlex.quote(text), f'"{escaped}"', f"<<'THE_END'\n{text}\nTHE_END"):
        assert effect(f"grep {quoted}").kind == "read"


@settings(max_examples=300)
@given(
    st.sampled_from(SIMPLE),
    st.lists(st.sampled_from(WRAPPERS), max_size=3),
    st.lists(st.sampled_from([*CONTEXTS, "bash -c", "eval"]), max_size=4),
)
def test_wrapping_keeps_the_effect(simple, wrappers, contexts):
    command = simple
    for form in wrappers + contexts:
        command = form.format(command) if "{" in form else f"{form} {shlex.quote(command)}"
    assert outcome(command) == outcome(simple)


@given(st.lists(st.sampled_from(SIMPLE), min_size=1), st.sampled_from(["; ", " && ", " | ", "\n"]))
def test_a_list_has_the_targets_of_all_its_parts(parts, joint):
    expected = {target for part in parts for target in effect(part).targets}
    assert set(effect(joint.join(parts)).targets) == expected


@settings(max_examples=200)
@given(commands, st.sampled_from(["cat > a <<'THE_END'\n{}\nTHE_END", "printf {} > a"]))
def test_what_is_written_does_not_show_in_the_effect(text, form):
    def writing(content):
        return effect(form.format(content if "<<" in form else shlex.quote(content)))

    assert writing(text) == writing("x")


def test_nothing_is_ever_run_or_changed(sandbox):
    workspace = Workspace(
        str(sandbox.project),
        str(sandbox.home),
        (default_places(str(sandbox.project), f"{sandbox.home}/.claude"),),
    )
    sandbox.write({"a": "kept", "src/b.o": "kept"})
    starts = ("subprocess.", "os.exec", "os.fork", "os.posix_spawn", "os.system", "socket.")
    events, watching = [], True
    sys.addaudithook(lambda name, _: watching and name.startswith(starts) and events.append(name))

    @settings(max_examples=200)
    @given(commands, st.sampled_from(CONTEXTS))
    def analyse(command, context):
        effect(context.format(command), workspace)

    try:
        analyse()
    finally:
        watching = False  # an audit hook can't be removed
    files = [path for path in sandbox.project.rglob("*") if ".hypothesis" not in path.parts]
    assert events == []
    assert [path.read_text() for path in files if path.is_file()] == ["kept", "kept"]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(SCRIPT_SYNTAX), max_size=25).map("".join),
    st.lists(st.sampled_from(RECIPE_SYNTAX), max_size=25).map("".join),
)
def test_no_script_makes_its_command_unreadable(sandbox, script, recipes):
    workspace = Workspace(str(sandbox.project), str(sandbox.home), ())
    manifest = json.dumps({"scripts": {"a": script}})
    files = {"a.sh": script, "package.json": manifest, "Makefile": recipes, "justfile": recipes}
    for name, text in files.items():
        (sandbox.project / name).write_text(text, errors="replace")
    for command in ("sh a.sh b", "npm run a", "make a", "just a b"):
        found = effect(command, workspace)
        assert not found.over_limit
        assert all(target.script == command for target in found.targets)


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(TESTS), min_size=1, max_size=3),
    st.sampled_from([" && ", " || "]),
    st.sampled_from(BRANCHES),
    st.lists(st.sampled_from(["a", "b", "", "-f"]), max_size=3),
)
def test_a_script_takes_the_branch_that_bash_takes(sandbox, tests, joint, form, arguments):
    script = form.replace("TEST", joint.join(tests))
    sandbox.write(
        {"a.sh": script.replace("ACT", "dropdb shop"), "b.sh": script.replace("ACT", "echo ran")}
    )
    ran = "ran" in sandbox.run(["/bin/bash", "b.sh", *arguments]).stdout
    workspace = Workspace(str(sandbox.project), str(sandbox.home), ())
    assert effect(shlex.join(["bash", "a.sh", *arguments]), workspace).is_gated == ran
