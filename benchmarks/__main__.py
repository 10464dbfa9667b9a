"""Measure Compass's speed. Everything runs in scratch homes, and no real model is called."""

import argparse
import platform
import tempfile
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks import (
    agents,
    dashboard,
    evaluators,
    guards,
    hooks,
    large_commands,
    review,
    scale,
    scripts,
    source_files,
    undo,
)

QUICK_PARTS = ("hooks", "session", "models")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parts: dict[str, Callable[[], None]] = {
        "hooks": lambda: hooks.single_calls(peer, options.rounds),
        "session": lambda: hooks.session_mix(peer, options.transcript),
        "models": lambda: evaluators.model_checks(max(options.rounds // 10, 3)),
        "behind": lambda: review.checks_behind(max(options.rounds // 5, 3)),
        "guards": lambda: guards.run(options.rounds),
        "scale": lambda: scale.large_cases(options.rounds, options.history),
        "dashboard": lambda: dashboard.run(max(options.rounds // 5, 3), options.history),
        "inbox": lambda: dashboard.inbox_and_turns(max(options.rounds // 5, 3)),
        "heredocs": lambda: large_commands.reads_beside_heredocs(max(options.rounds // 40, 3)),
        "large-scripts": lambda: large_commands.large_scripts(max(options.rounds // 70, 1)),
        "marks": lambda: large_commands.repeated_marks(max(options.rounds // 70, 1)),
        "files": source_files.run,
        "undo": lambda: undo.run(options.rounds),
        "scripts": lambda: scripts.run(options.rounds),
        "agents": lambda: agents.run(options.rounds),
        "soak": scale.soak,
        "idle": evaluators.idle_judges,
    }
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"{', '.join(parts)} or all (default: {', '.join(QUICK_PARTS)})",
    )
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--transcript", type=Path, help="a past session whose events to replay")
    parser.add_argument("--history", type=Path, help="a folder to keep the million checks in")
    options = parser.parse_args()
    chosen = list(parts) if options.parts == ["all"] else options.parts or QUICK_PARTS
    if unknown := [name for name in chosen if name not in parts]:
        parser.error(f"there is no part {unknown[0]!r}")

    machine = f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores"
    print(f"Python {platform.python_version()}, {machine}, load {psutil.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        peer = hooks.install_peer(Path(folder)) if {"hooks", "session"} & set(chosen) else None
        for name in chosen:
            print(f"\n{name}")
            parts[name]()


if __name__ == "__main__":
    main()
