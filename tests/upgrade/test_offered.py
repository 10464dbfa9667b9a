"""All that an earlier release offered is still there. Anything may be added."""

import json
import sys

from compass.hooks.install.command import hook_command
from tests.support.holds import FILES, QUESTION, bash, edit
from tests.support.releases import since
from tests.support.transcripts import Transcript
from tests.support.turns import WorkingAgent

LIST_COMMANDS = """
import typer
from compass.cli.app import COMMAND_MODULES, build_app

def describe(command, path):
    print(path)
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        names = [f"#{arguments.index(each)}"] if each in arguments else each.opts
        for name in (*names, *each.secondary_opts):
            print(path, name, "(flag)" if getattr(each, "is_flag", False) else "")
            for choice in each.type_descriptor.choices or ():
                print(path, name, getattr(choice, "value", choice))
            if not each.required:
                print(path, name, "(optional)")
    for name, subcommand in getattr(command, "commands", {}).items():
        describe(subcommand, f"{path} {name}")

describe(typer.main.get_command(build_app(list(COMMAND_MODULES))), "compass")
"""
CHECK_GUARD = """
[guards.green]
kind = "check"
on = ["before", "manual"]
when = { command = "ls" }
checks = [{ run = "false", optional = true }]
"""


def fields_of(value, path=""):
    """The path of every field in a JSON value."""
    if isinstance(value, list):
        return {field for each in value for field in fields_of(each, path)}
    if isinstance(value, dict):
        return {path}.union(*(fields_of(value[name], f"{path}.{name}") for name in value))
    return {path}


def allowed_by(schema, definitions, path="", within=()):
    """Every key that a JSON schema allows, with each of its types and listed values."""
    if (name := schema.get("$ref", "").rpartition("/")[2]) and name not in within:
        yield from allowed_by(definitions[name], definitions, path, (*within, name))
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    yield from (f"{path} = {value!r}" for value in values)
    if "type" in schema:
        yield f"{path}: {schema['type']}"
    parts = [(part, path) for key in ("anyOf", "oneOf", "allOf") for part in schema.get(key, [])]
    parts += [(part, f"{path}.{key}") for key, part in schema.get("properties", {}).items()]
    parts += [(schema.get(key), f"{path}.*") for key in ("items", "additionalProperties")]
    for part, inner in parts:
        if isinstance(part, dict):
            yield from allowed_by(part, definitions, inner, within)


def test_commands_options_and_their_choices(sandbox, release):
    released = set(release.python("-c", LIST_COMMANDS).splitlines())
    assert {"compass log --json (flag)", "compass resolve #1 cancel"} <= released
    today = sandbox.run([sys.executable, "-c", LIST_COMMANDS], check=True).stdout.splitlines()
    assert released - set(today) == set()


def test_settings_and_the_keys_of_guards(sandbox, release):
    def allowed(text):
        schema = json.loads(text)
        return set(allowed_by(schema, schema["$defs"]))

    released = allowed(release.compass("config", "schema"))
    assert {".strictness = 'warn'", ".evaluator.n: integer"} <= released
    assert released - allowed(sandbox.compass("config", "schema", check=True).stdout) == set()


def test_presets_keep_their_guards_and_their_text_is_still_valid(sandbox, release):
    def listed():
        done = sandbox.compass("guards", "list", "--json", check=True)
        assert "invalid" not in done.stderr
        return {json.loads(line)["id"] for line in done.stdout.splitlines()}

    presets = sorted(release.package.glob("guards/presets/*.toml"))
    sandbox.configure(f"presets = {[preset.stem for preset in presets]}")
    released = {guard["id"] for guard in release.json("guards", "list")}
    assert len(presets) == 3 and released <= listed()
    copied = set()
    for preset in presets:
        sandbox.configure(preset.read_text())
        copied |= listed()
    assert copied == released


def test_json_fields(sandbox, release):
    sandbox.attended = False
    for number in range(6):
        sandbox.commit({f"area{number}/part.py": "a = 1\n"}, f"Add a part to area{number}")
    sandbox.commit(FILES)
    sandbox.configure(CHECK_GUARD)
    release.register_hooks()
    sandbox.prompt(QUESTION)
    sandbox.before(*edit())
    past = Transcript().prompt(QUESTION).call(*edit("/home/ada/shop/src/login.py")).result()
    sandbox.write({"past.jsonl": "".join(f"{json.dumps(line)}\n" for line in past.lines)})
    cases = (release.package / "measure/cases.jsonl").read_text().splitlines(keepends=True)
    sandbox.write({"cases.jsonl": "".join(cases[::41])})
    commands = [
        "worker status",
        "pending",
        "log",
        "explain rm",
        "config get strictness",
        "config show",
        "guards list",
        "guards test --command ls",
        "audit",
        "replay past.jsonl",
        "eval cases.jsonl",
        "calibrate",
    ]
    released = {command: release.json(*command.split()) for command in commands}
    assert all(released.values())
    sandbox.hook_command = hook_command()
    sandbox.before(*bash("ls"))  # which starts today's worker
    for command, rows in released.items():
        assert fields_of(rows) - fields_of(sandbox.json(*command.split())) == set(), command


@since("71bc266")
def test_json_fields_of_turns_and_rules(sandbox, release):
    sandbox.commit(FILES | {"CLAUDE.md": "Never edit the migrations.\n"})
    release.register_hooks()
    sandbox.prompt(QUESTION)
    sandbox.before(*edit())
    release.compass("resolve", release.json("pending")[0]["id"], "never")
    sandbox.session_id = "another"
    WorkingAgent(sandbox).turn("Add notes.txt", "echo hello > notes.txt")
    turn = release.json("turns")[0]["id"]
    commands = ["turns", f"diff {turn}", f"undo {turn} --dry-run", "rules"]
    released = {command: release.json(*command.split()) for command in commands}
    assert all(released.values())

    release.upgrade()
    for command, rows in released.items():
        assert fields_of(rows) - fields_of(sandbox.json(*command.split())) == set(), command


def test_csv_columns_keep_their_places(sandbox, release):
    released = release.compass("log", "--csv").strip().split(",")
    today = sandbox.compass("log", "--csv", check=True).stdout.strip().split(",")
    assert '"outcome"' in released and today[: len(released)] == released
