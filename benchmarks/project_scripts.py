"""Send the scripts of real projects through the hook, and time `npm test`. None is ever run.

    python -m benchmarks.project_scripts FOLDER

FOLDER holds one unpacked project in each subfolder. Each is tried twice: committed, and with every
file untracked, which is the worst case for a script that cleans up. Exits with 1 if a test, build
or format script is held or flagged.
"""

import argparse
import json
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from benchmarks.hooks import READ_ONLY
from benchmarks.timing import interleaved, report, scratch, time_hook
from tests.support.holds import QUESTION, bash
from tests.support.sandbox import Sandbox

ORDINARY = re.compile(r"test|build|format|fmt|lint|check|cov|clean")
MOST_TIMES_A_READ = 1.25


def commands_of(project: Path) -> Iterator[str]:
    if (manifest := project / "package.json").exists():
        scripts = json.loads(manifest.read_text()).get("scripts", {})
        yield from (f"npm run {name}" for name in scripts)
    for makefile in (*project.glob("Makefile"), *project.glob("*/Makefile")):
        goals = dict.fromkeys(re.findall(r"(?m)^(\w[\w-]*):(?!=)", makefile.read_text()))
        yield from (f"make -C {makefile.parent.relative_to(project)} {goal}" for goal in goals)
    for file in sorted(project.glob("scripts/*")):
        if file.is_file() and re.match(rb"#!.*sh\b", file.read_bytes()):
            yield f"scripts/{file.name}"


def outcomes_of(sandbox: Sandbox, commands: list[str]) -> dict[str, str]:
    """Each command is sent in a session of its own, after a question that asks for nothing."""
    sessions = {f"session-{number}": command for number, command in enumerate(commands)}
    for session_id, command in sessions.items():
        sandbox.session_id = session_id
        sandbox.prompt(QUESTION)
        sandbox.before(*bash(command))
    outcomes = dict.fromkeys(commands, "not checked")
    for check in sandbox.json("log", "--limit", "1000"):
        otherwise = "flagged" if check["flagged"] else "passed"
        outcomes[sessions[check["session_id"]]] = (
            "held" if check["outcome"] == "hold" else otherwise
        )
    return outcomes


def try_project(source: Path, is_committed: bool) -> bool:
    """Whether its ordinary scripts were all left alone."""
    with scratch(in_process=True) as sandbox:
        sandbox.commit()
        shutil.copytree(source, sandbox.project, dirs_exist_ok=True)
        if is_committed:
            sandbox.commit()
        outcomes = outcomes_of(sandbox, list(commands_of(source)))
        counts = ", ".join(f"{n} {name}" for name, n in Counter(outcomes.values()).items())
        report(source.name + ("" if is_committed else ", untracked"), counts)
        noticed = [command for command, each in outcomes.items() if each in ("held", "flagged")]
        for command in noticed:
            print(f"  {outcomes[command]}: {command}")
    return not any(map(ORDINARY.search, noticed))


def time_npm_test(source: Path, rounds: int) -> None:
    numbers = count()
    with scratch() as sandbox:
        shutil.copytree(source, sandbox.project, dirs_exist_ok=True)
        sandbox.commit()
        sandbox.prompt(QUESTION)

        def timed(command: str) -> float:
            # A new line each time, so that only what is known of the script itself is kept.
            call = bash(f"{command}{next(numbers)}")
            return time_hook(sandbox, sandbox.tool_event("PreToolUse", *call))

        timers = {"read": lambda: timed(READ_ONLY), "test": lambda: timed("npm test | tail -")}
        ms = interleaved(timers, rounds)
    ratio = ms["test"] / ms["read"]
    figure, target = f"{ms['test']:.1f} ms, {ratio:.2f}x", f"{MOST_TIMES_A_READ}x a read"
    report(f"npm test in {source.name}", figure, target, ratio <= MOST_TIMES_A_READ)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=100, help="of timing; 0 for none")
    options = parser.parse_args()
    projects = [path for path in sorted(options.folder.iterdir()) if any(commands_of(path))]
    if not projects:
        sys.exit(f"No subfolder of {options.folder} has a script.")
    quiet = [try_project(each, kept) for each in projects for kept in (True, False)]
    for project in projects if options.rounds else ():
        if "npm run test" in commands_of(project):
            time_npm_test(project, options.rounds)
    sys.exit(0 if all(quiet) else 1)


if __name__ == "__main__":
    main()
