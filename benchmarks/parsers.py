"""How the time of the adapters' parsers grows with text that repeats one mark.

    uv run python -m benchmarks.parsers

Four times the text should take about four times as long. It exits with 1 if any parser takes far
longer.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from compass.base.jsonl import object_of
from compass.hooks.agents.adapter import Delivery, readable_fields
from compass.hooks.agents.instructions import InstructionFiles
from compass.hooks.agents.registry import ADAPTERS
from compass.hooks.install.settings_file import without_comments
from compass.model.patch import edits_of_patch
from tests.support.transcripts import Transcript

SMALL, LARGE = 45_000, 180_000  # characters; an instruction file is cut soon after
WORST_GROWTH = 10
NOTICEABLE_SECONDS = 0.1
MARKS = (
    *"\n \t#*-`~@{[/\\\"'<,a",
    *(
        "\n ",
        "\n\n    ",
        "\n-",
        "---\n",
        "```\n",
        "<!--",
        " @a",
        "{a,b}",
        "{a,",
        "{1..999},",
        "*/",
        "**/",
        "a/",
    ),
    *("/*", '\\"', '"cwd":"', "\\ud800", "@@\n", "*** Add File: a\n", "*** Move to:", "\n#"),
    *("<system-reminder>", "</system-reminder>", "<hook_context>", "<status>", "A hook feedback"),
)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        faults = [report(name, parse) for name, parse in parsers(Path(folder)).items()]
    sys.exit(any(faults))


def parsers(folder: Path) -> dict[str, Callable[[str], object]]:
    def instructions(text: str) -> None:
        (folder / "rule.md").write_text(text)
        files = InstructionFiles(str(folder))
        files.add_rules(str(folder), str(folder), [f"{folder}/src/a.py"], lambda _: False)

    def transcript(text: str) -> None:
        lines = Transcript().prompt(text).agent(text).call("Write", {"file_path": f"/{text}"})
        if archive := ADAPTERS["claude"].archive():
            list(archive.scenes_in(lines.bash(text).save(folder / "session.jsonl")))

    def payloads(text: str) -> None:
        call = {"tool_name": "Bash", "tool_input": {"command": text}, "tool_response": text}
        for adapter in ADAPTERS.values():
            for name in ("UserPromptSubmit", "BeforeAgent", "PostToolUse"):
                fields = {"hook_event_name": name, "prompt": text, **call}
                adapter.parse(Delivery(json.dumps(fields).encode(), {"HOME": str(folder)}))

    return {
        "instruction file": instructions,
        "its front matter": lambda text: instructions(f"---\npaths: {text}\n---\nRule"),
        "patch": lambda text: edits_of_patch(f"*** Update File: a\n{text}"),
        "transcript": transcript,
        "payload": payloads,
        "broken payload": lambda text: readable_fields(text.encode(), ["cwd"]),
        "JSON with comments": lambda text: object_of(without_comments(text)),
    }


def report(name: str, parse: Callable[[str], object]) -> bool:
    """Whether the parser's time grows too fast with some mark."""
    times = {mark: (seconds(parse, mark, SMALL), seconds(parse, mark, LARGE)) for mark in MARKS}
    slowest = max(MARKS, key=lambda mark: times[mark][1])
    too_fast = [
        mark
        for mark, (small, large) in times.items()
        if large > max(WORST_GROWTH * small, NOTICEABLE_SECONDS)
    ]
    fault = f"; not linear with {too_fast}" if too_fast else ""
    print(f"{name}: at most {times[slowest][1] * 1000:.0f} ms, with {slowest!r}{fault}", flush=True)
    return bool(too_fast)


def seconds(parse: Callable[[str], object], mark: str, length: int) -> float:
    text = mark * (length // len(mark)) + "x"
    started = time.process_time()
    parse(text)
    return time.process_time() - started


if __name__ == "__main__":
    main()
