"""The table of tools in tools/*.toml. tools/README.md describes its format."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, cast

from compass.model.effect import TargetAction
from compass.shell.changes import Report
from compass.shell.model import Arguments

_VERSION_SUFFIX = re.compile(r"-?(?<![\d.])[\d.]++$|\.(?:exe|js|py|phar)$")
_PLAIN_NAME = re.compile(r"""[^\s=()"'`;{]{1,80}""")
_SUBJECTS = 20
_OPERANDS = {"@here": slice(0), "@all": slice(None), "@first": slice(1), "@rest": slice(1, None)}


@dataclass(frozen=True, slots=True)
class Rule:
    operands: Sequence[re.Pattern[str] | None]  # None skips any number of operands
    required: Sequence[Sequence[str]]
    forbidden: Sequence[str]
    verb: str
    targets: Sequence[str]

    @property
    def writes(self) -> bool:
        return self.verb not in ("read", "check", "run")

    @property
    def is_specific(self) -> bool:
        """Whether it asks for some word or option in particular."""
        return bool(self.required) or any(p and not p.match("\0") for p in self.operands)

    @property
    def action(self) -> TargetAction:
        return cast(TargetAction, "publish" if self.verb == "wipe" else self.verb)

    def options_met(self, arguments: Arguments) -> list[str]:
        return [next(n for n in names if _has_any(arguments, [n])) for names in self.required]

    def match(self, arguments: Arguments) -> int | None:
        """How many operands the rule's words cover, if it applies."""
        covered = self._covered(arguments.texts)
        if covered is None or _has_any(arguments, self.forbidden):
            return None
        return covered if all(_has_any(arguments, names) for names in self.required) else None

    def _covered(self, texts: list[str]) -> int | None:
        at, skipping = 0, False
        for pattern in self.operands:
            if pattern is None:
                skipping = True
                continue
            while skipping and at < len(texts) and not pattern.match(texts[at]):
                at += 1
            if at == len(texts) or not pattern.match(texts[at]):
                return None
            at, skipping = at + 1, False
        return at


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    rules: Sequence[Rule]
    values: frozenset[str]
    attached: Sequence[str]
    clusters: bool
    dry: Sequence[str]
    aims: Sequence[str]
    chdir: Sequence[str]
    outputs: Sequence[str]
    text: Sequence[str]
    prose: bool
    reader: str
    forwards: bool
    has_many_verbs: bool  # more than its rules list, so that a destroying one counts unlisted

    @property
    def has_text_operands(self) -> bool:
        return any(name.startswith("@") for name in self.text)


@lru_cache(maxsize=1024)
def tool_named(program: str) -> Tool | None:
    """`pip3.12` is found as `pip`, and `RM` as `rm`, as a Mac's disk would find it."""
    entries = _entries()
    family = re.sub("-.*", "-*", program)
    for name in (program, program.lower(), _VERSION_SUFFIX.sub("", program), family):
        if name in entries:
            return _tool(
                entries[name].get("as", program if name == family else name), entries[name]
            )
    return None


def is_database_tool(program: str) -> bool:
    return bool(_entries().get(program, {}).get("file") == "databases.toml")


def is_database_client(program: str) -> bool:
    """Whether it takes statements for a database on a server."""
    return _entries().get(program, {}).get("reader") in ("sql", "mongo")


def apply_rules(tool: Tool, report: Report) -> bool:
    """Report what the first rule that fits says. False if none does."""
    for rule in tool.rules:
        if (covered := rule.match(report.arguments)) is not None:
            _apply(rule, covered, tool, report)
            return True
    return False


def _apply(rule: Rule, covered: int, tool: Tool, report: Report) -> None:
    if not rule.writes:
        report.runs = rule.verb != "read"
        report.only_checks = rule.verb == "check"
        return
    arguments = report.arguments
    subcommand = list(filter(_PLAIN_NAME.fullmatch, arguments.texts[:covered]))
    rest = arguments.texts[covered:]
    if tool.has_text_operands and rule.targets:  # as in `sd old new file`
        subcommand = []
    report.operation = " ".join([report.operation, *subcommand, *rule.options_met(arguments)])
    for target in rule.targets:
        action = "edit" if rule.action in ("install", "record") else rule.action
        _report_target(target, action, rest, report)
    if not rule.targets or "@here" in rule.targets:
        _report_command(
            rule, [tool.name, *subcommand], [] if tool.has_text_operands else rest, report
        )


def _report_command(rule: Rule, command: list[str], operands: list[str], report: Report) -> None:
    report.named(
        rule.action,
        *command,
        *filter(_PLAIN_NAME.fullmatch, operands[:2]),
        destroys=rule.verb == "wipe",
        subjects=filter(_PLAIN_NAME.fullmatch, operands[:_SUBJECTS]),
        local="@here" in rule.targets or rule.action in ("record", "rewrite", "discard"),
    )


def _report_target(target: str, action: TargetAction, operands: list[str], report: Report) -> None:
    arguments, path = report.arguments, target.replace("~", report.workspace.home)
    if target in _OPERANDS:
        report.files(operands[_OPERANDS[target]], action)
    elif target == "@last":
        report.files(arguments.texts[-1:], action)
    elif target == "@sources":
        _report_sources(operands or ["."], action, report)
    elif target.startswith("@-"):
        report.files((word.text for word in arguments.values(*target[1:].split("|"))), action)
    elif target.endswith("/"):
        report.picks_within(path, action)
    else:
        report.file(path, action)


def _report_sources(paths: list[str], action: TargetAction, report: Report) -> None:
    for path in paths:
        path = path.removesuffix("...") or "."  # Go's `./...`
        is_file = "." in path.rpartition("/")[2] and not report.is_folder(path)
        (report.file if is_file else report.picks_within)(path, action)


def _has_any(arguments: Arguments, names: Sequence[str]) -> bool:
    """A name is an option, or `option=value`."""
    for name in names:
        option, _, value = name.partition("=")
        if option in arguments.options and (not value or arguments.value(option) == value):
            return True
    return False


def is_dry_run(tool: Tool, arguments: Arguments) -> bool:
    names = ("--dry-run", "--dryrun", "-dry-run")
    if arguments.has(*names) and arguments.value(*names) not in ("false", "none", "0"):
        return True
    return _has_any(arguments, tool.dry)


@cache
def _entries() -> dict[str, Mapping[str, Any]]:
    entries: dict[str, Mapping[str, Any]] = {}
    for file in files(__package__).joinpath("tools").iterdir():
        if file.name.endswith(".toml"):
            for heading, entry in tomllib.loads(file.read_text("utf-8")).items():
                entries |= dict.fromkeys(
                    entry.get("names", heading).split(), entry | {"file": file.name}
                )
    return entries


def _tool(name: str, entry: Mapping[str, Any]) -> Tool:
    def listed(key: str) -> list[str]:
        return str(entry.get(key, "")).split()

    return Tool(
        name=name,
        rules=[_rule(text) for text in entry.get("rules", ())],
        values=frozenset(listed("values") + listed("chdir") + listed("outputs") + listed("aims")),
        attached=listed("attached"),
        clusters=entry.get("clusters", True),
        dry=listed("dry"),
        aims=listed("aims"),
        chdir=listed("chdir"),
        outputs=listed("outputs"),
        text=listed("text"),
        prose=entry.get("prose", False),
        reader=entry.get("reader", "run"),
        forwards=entry.get("forwards", False),
        has_many_verbs=entry["file"] in ("cloud.toml", "databases.toml", "system.toml"),
    )


def _rule(text: str) -> Rule:
    condition, _, outcome = text.rpartition("=>")
    operands: list[re.Pattern[str] | None] = []
    required, forbidden = [], []
    for token in condition.split():
        if token.startswith("!"):
            forbidden += token[1:].split("|")
        elif token.startswith("-"):
            required.append(token.split("|"))
        elif token == "...":
            operands.append(None)
        else:
            operands.append(re.compile("|".join(map(translate, token.split("|"))), re.IGNORECASE))
    verb, *targets = outcome.split()
    return Rule(operands, required, forbidden, verb, targets)
