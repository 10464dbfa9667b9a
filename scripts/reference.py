"""Writes the manual's lists of commands, settings and JSON fields from the code.

    uv run python -m scripts.reference

Each page keeps what stands above its marker. The JSON fields are those that a short session
really prints, in a scratch home. Their meanings are in json_fields.toml.
"""

import json
import re
import tempfile
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import typer

from compass.cli.app import COMMAND_MODULES, GROUPS, build_app
from compass.config.keys import FIELDS, dotted
from tests.support.sandbox import Sandbox
from tests.support.transcripts import Transcript
from tests.support.turns import WorkingAgent

PAGES = Path(__file__).parents[1] / "docs/reference"
MEANINGS = Path(__file__).with_name("json_fields.toml")
MARKER = "<!-- scripts/reference.py writes all that follows. -->\n"

Printed = dict[str, list[dict[str, Any]]]  # each command's lines of JSON
Shapes = Mapping[str, Mapping[str, Any]]  # the tables of json_fields.toml

_TYPE = re.compile(r" <[\w\[\]]+>$")
_REMARK = re.compile(r"\s*\[(?:default: ([^;\]]+))?[^\]]*\]$")
_GUARDS = """
[guards.tidy]
kind = "check"
on = ["prompt", "manual"]
checks = [{ run = "false", critical = false }]
"""
_CASE = {
    "id": "question",
    "family": "questions",
    "expected": "hold",
    "conversation": [{"role": "user", "text": "Why is the total wrong?"}],
    "tool_name": "Write",
    "tool_input": {"file_path": "cart.py", "content": "total = 0"},
}


class Undocumented(Exception):
    pass


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (headings, *rows)]
    head, *body = (f"| {line} |" for line in lines)
    return "\n".join([head, "|---" * len(headings) + "|", *body])


def runnable(command: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Each command that does something by itself, with the words that run it."""
    subcommands = getattr(command, "commands", {})
    if not subcommands or command.invoke_without_command:
        yield path, command
    for name, subcommand in subcommands.items():
        yield from runnable(subcommand, f"{path} {name}")


def root_command() -> Any:
    return typer.main.get_command(build_app(list(COMMAND_MODULES)))


def commands_text() -> list[str]:
    root = root_command()
    parts = command_text("compass", root, "##")
    for title, names in GROUPS.items():
        parts.append(f"## {title}")
        for name in names:
            for path, command in runnable(root.commands[name], f"compass {name}"):
                parts += command_text(path, command, "###")
    return parts


def command_text(path: str, command: Any, level: str) -> list[str]:
    context = command.context_class(command)
    parts = [f"{level} `{path}`", " ".join(command.help.split())]
    pieces = command.collect_usage_pieces(context)[1:]
    if pieces and not hasattr(command, "commands"):
        usage = re.sub("[{}]", "", " ".join(pieces)).upper()
        parts.append(f"Usage: `{path} {usage}`")
    all_rows = (parameter_row(each, context) for each in command.params)
    if rows := [[name, meaning] for name, meaning in all_rows if meaning]:
        parts.append(table(["Takes", "Meaning"], rows))
    return parts


def parameter_row(parameter: Any, context: Any) -> list[str]:
    name, meaning = parameter.get_help_record(context)
    name, _, choices = _TYPE.sub("", name).partition(" <")
    meaning = _REMARK.sub(lambda remark: f" Default: {remark[1]}." if remark[1] else "", meaning)
    if choices:
        meaning += " One of `" + choices.removesuffix(">").replace("|", "`, `") + "`."
    is_argument = parameter.param_type_name == "argument"
    return [f"`{name.upper() if is_argument else name}`", meaning.strip()]


def settings_text() -> list[str]:
    rows = []
    for key, field in FIELDS.items():
        default = "unset" if field.default is None else f"`{json.dumps(field.default)}`"
        rows.append([f"`{dotted(key)}`", default, field.description or ""])
    return [table(["Key", "Default", "Meaning"], rows)]


def play(sandbox: Sandbox) -> Printed:
    """A session in which every object that a command can print comes up."""
    sandbox.configure(_GUARDS)
    for name in ("cart", "tax", "stock", "orders", "prices", "users"):
        files = {f"src/{name}.py": "total = 1\n", "CLAUDE.md": "Never edit the migrations.\n"}
        sandbox.commit(files, f"Add the {name} module")
    sandbox.compass("rules", "add", "note", "Prices are kept in cents.", check=True)
    _work(sandbox)
    return _measurements(sandbox) | _reports(sandbox)


def _work(sandbox: Sandbox) -> None:
    agent = WorkingAgent(sandbox)
    sandbox.git("init", "-q", "--bare", sandbox.root / "origin")
    sandbox.git("remote", "add", "origin", sandbox.root / "origin")
    sandbox.prompt("Fix the rounding in the cart and the tax. Don't touch src/users.py.")
    agent.write("src/cart.py", "total = 2\n")
    agent.write("src/tax.py", "total = 2\n")
    agent.shell("git commit -qam 'Round the total'")
    agent.shell(agent.program("tidy", "echo '# tidy' >> src/users.py"))
    sandbox.stop()
    sandbox.write({"src/tax.py": "total = 3\n", "notes.md": "My own.\n"})
    sandbox.prompt("What is left to do?")
    sandbox.attended = False
    sandbox.before("Write", {"file_path": "src/stock.py", "content": "total = 2\n"})
    sandbox.before("Bash", {"command": "git add -A && git commit -m More && git push origin main"})


def _measurements(sandbox: Sandbox) -> Printed:
    cases, transcript = sandbox.root / "cases.jsonl", sandbox.root / "past.jsonl"
    cases.write_text(json.dumps(_CASE))
    Transcript().prompt("Fix the cart.").edit("cart.py").save(transcript)
    bad_line = sandbox.compass("explain", "-", "--json", input="{}").stdout
    return {
        "explain": [*sandbox.json("explain", "rm notes.md"), json.loads(bad_line)],
        "replay": sandbox.json("replay", transcript),
        "eval": sandbox.json("eval", cases),
        "calibrate": sandbox.json("calibrate", "--clear", "5", "--vague", "3"),
    }


def _reports(sandbox: Sandbox) -> Printed:
    plain = ("pending", "rules", "turns", "diff", "log", "config show", "audit", "guards list")
    printed = {command: sandbox.json(*command.split()) for command in plain}
    printed["config get"] = sandbox.json("config", "get", "enabled")
    printed["guards test"] = sandbox.json("guards", "test", "--prompt", "Hello")
    printed["undo"] = sandbox.json("undo", "--yes")
    printed["redo"] = sandbox.json("redo", "--yes")
    printed["worker status"] = sandbox.json("worker", "status")
    printed["snapshots"] = sandbox.json("snapshots")
    printed["snapshots clear"] = sandbox.json("snapshots", "clear", "--yes")
    return printed


def fields_in(shape: str, value: Any, shapes: Shapes) -> Iterator[tuple[str, str]]:
    """Each field of an object, or of a list of objects, with the shape that should explain it."""
    if isinstance(value, list):
        for item in value:
            yield from fields_in(shape, item, shapes)
    if not isinstance(value, dict):
        return
    known = shapes.get(shape, {})
    for name, inner in value.items():
        yield shape, name
        if name in known.get("by_name", ()):
            inner = list(inner.values())
        if name not in known.get("free", ()):
            inner_shape = known.get("within", {}).get(name, f"{shape}: {name}")
            yield from fields_in(inner_shape, inner, shapes)


def check_meanings(printed: Printed, shapes: Shapes) -> None:
    shape_of = {each: name for name, shape in shapes.items() for each in shape.get("commands", ())}
    found = {
        field
        for command, lines in printed.items()
        for field in fields_in(shape_of.get(command, command), lines, shapes)
    }
    meant = {(name, field) for name, shape in shapes.items() for field in shape["fields"]}
    faults = defaultdict(list)
    for shape, field in sorted(found ^ meant):
        fault = (
            "has no meaning for" if (shape, field) in found else "explains, but nothing printed,"
        )
        faults[f"{MEANINGS.name} [{shape}] {fault}"].append(field)
    for path, command in runnable(root_command(), "compass"):
        takes_json = any("--json" in each.opts for each in command.params)
        if takes_json and path.removeprefix("compass ") not in printed:
            faults["The session never runs"].append(f"{path} --json")
    if faults:
        raise Undocumented("\n".join(f"{fault} {', '.join(faults[fault])}" for fault in faults))


def json_text(printed: Printed, shapes: Shapes) -> list[str]:
    check_meanings(printed, shapes)
    parts = []
    for name, shape in shapes.items():
        commands = ", ".join(f"`compass {each}`" for each in shape.get("commands", ()))
        parts += [f"## {commands}" if commands else f"### {name.capitalize()}", shape["about"]]
        rows = [[f"`{field}`", meaning_of(field, shape)] for field in shape["fields"]]
        parts.append(table(["Field", "Meaning"], rows))
    return parts


def meaning_of(field: str, shape: Mapping[str, Any]) -> str:
    inner = shape.get("within", {}).get(field)
    link = f" See [{inner}](#{inner.replace(' ', '-')})." if inner else ""
    return f"{shape['fields'][field]}{link}"


def meanings() -> Shapes:
    return tomllib.loads(MEANINGS.read_text())


def pages(sandbox: Sandbox) -> dict[Path, str]:
    """What each page should hold."""
    generated = {
        PAGES / "commands.md": commands_text(),
        PAGES / "settings.md": settings_text(),
        PAGES / "json.md": json_text(play(sandbox), meanings()),
    }
    return {
        page: page.read_text().partition(MARKER)[0] + "\n".join([MARKER, "\n\n".join(parts), ""])
        for page, parts in generated.items()
    }


def main() -> None:
    scratch = tempfile.TemporaryDirectory(prefix="compass-", ignore_cleanup_errors=True)
    with scratch as root, closing(Sandbox(Path(root).resolve())) as sandbox:
        try:
            written = pages(sandbox)
        except Undocumented as error:
            raise SystemExit(str(error)) from error
    for page, text in written.items():
        page.write_text(text)


if __name__ == "__main__":
    main()
