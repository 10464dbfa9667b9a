"""What npm, pnpm, yarn and bun start when they are given no command of their own."""

import shlex

from compass.shell.changes import Report
from compass.shell.programs.scripts import script
from compass.shell.table import tool_named

_FIXES = ("--fix", "--write", "-u", "--updateSnapshot")


def package_script(report: Report) -> None:
    """`yarn prettier --write .` runs a package's program, and `npm run lint` a script."""
    arguments, words = report.arguments, report.invocation.words
    operands = arguments.operands[1:] if arguments.texts[:1] == ["run"] else arguments.operands
    tool = tool_named(operands[0].text) if operands else None
    script(report)
    if tool and tool.reader == "run" and any(rule.writes for rule in tool.rules):
        command = words[words.index(operands[0]) :]
        report.scripts.append(shlex.join(word.text for word in command if word.text != "--"))
    elif arguments.has(*_FIXES) and not arguments.has("--check"):
        report.operation = " ".join([report.operation, *(word.text for word in operands[:1])])
        report.picks_within(".", "edit")
    elif report.invocation.program == "yarn" and not arguments.operands:
        report.named("install", "yarn", "install", local=True)
