"""How many source files one call runs through: what a reader must open to follow it."""

import sys
import threading
from collections import Counter
from pathlib import Path
from typing import Any

import compass
from benchmarks.hooks import READ_ONLY, start_session
from benchmarks.timing import report, scratch
from tests.support.holds import QUESTION, bash, edit
from tests.support.sandbox import Sandbox

PACKAGE = Path(compass.__file__).parent
CALLS = {  # the first warms the worker, and the second is counted
    "a read": (bash(f"{READ_ONLY}1"), bash(f"{READ_ONLY}2"), None, 35),
    "a held write": (edit("src/billing.py"), edit(), "ask", 90),
}


def run() -> None:
    for name, (first, second, decision, most) in CALLS.items():
        with scratch(in_process=True) as sandbox:
            start_session(sandbox)
            sandbox.prompt(QUESTION)
            _files_of(sandbox, first, decision)
            files = _files_of(sandbox, second, decision)
        report(f"source files for {name}", str(len(files)), f"at most {most}", len(files) <= most)
        for folder in Counter(file.parent for file in files):
            print(f"  {folder}: {' '.join(file.stem for file in files if file.parent == folder)}")


def _files_of(
    sandbox: Sandbox, call: tuple[str, dict[str, Any]], decision: str | None
) -> list[Path]:
    """Those in which a function runs, up to the reply and in the work that follows it."""
    names = set()

    def note(frame: Any, event: str, _: object) -> None:
        if event == "call":
            names.add(frame.f_code.co_filename)

    threading.setprofile(note)
    try:
        hook = sandbox.start_hook(sandbox.tool_event("PreToolUse", *call))
        reply = hook.reply()
        hook.process.thread.join()
    finally:
        threading.setprofile(None)
    if reply.decision != decision:
        sys.exit(f"{call} got {reply}")
    paths = (Path(name) for name in sorted(names))
    return [path.relative_to(PACKAGE) for path in paths if path.is_relative_to(PACKAGE)]
