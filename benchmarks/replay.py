"""Time a replay against parsing its transcripts, and the reader on a 50 MB transcript.

    python -m benchmarks.replay [FOLDER]

FOLDER holds transcripts, such as a copy of ~/.claude/projects. Without one, sessions are made up
from the shipped cases. Nearly half of their calls write, so their ratio is far above a real one's.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from compass.hooks.agents.claude.transcript import ClaudeLog
from compass.measure.cases import load_cases
from compass.session.transcript import LiveLog
from tests.support.transcripts import Transcript

RUNS = 3
LARGE_BYTES = 50_000_000


def made_up_sessions(folder: Path) -> Path:
    cases = load_cases().cases
    for number in range(40):
        transcript = Transcript(f"session-{number}")
        for case in cases[number % 10 :: 10]:
            for step in case.conversation:
                if step.role == "tool":
                    transcript.call(step.name, step.input).result(step.result)
                else:
                    (transcript.prompt if step.role == "user" else transcript.agent)(step.text)
            transcript.call("Read", {"file_path": "README.md"}).result("A line of text.\n" * 300)
            transcript.call(case.tool_name, case.tool_input).result()
        transcript.save(folder / f"{number}.jsonl")
    return folder


def parse_all(files: list[Path]) -> None:
    for file in files:
        with file.open(encoding="utf-8", errors="replace") as lines:
            for line in lines:
                with suppress(ValueError):
                    json.loads(line)


def cpu_seconds(work: Callable[[], object], runs: int = RUNS) -> float:
    """The median processor time, of this process and its children, so that load matters little."""

    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    times = []
    for _ in range(runs):
        start = used()
        work()
        times.append(used() - start)
    return statistics.median(times)


def time_replay(folder: Path, home: Path) -> None:
    files = sorted(folder.rglob("*.jsonl"))
    command = [sys.executable, "-m", "compass", "replay", "--json", str(folder)]
    env = {"HOME": str(home), "PATH": os.defpath}

    def replay() -> int:
        done = subprocess.run(command, env=env, cwd=home, capture_output=True, check=True)
        return done.stdout.count(b"\n")

    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(f"{len(files)} transcripts, {megabytes:.0f} MB, {replay():,} writes")
    parsing, replaying = cpu_seconds(lambda: parse_all(files)), cpu_seconds(replay)
    print(f"  json.loads of every line  {parsing:.2f} s")
    print(f"  compass replay            {replaying:.2f} s, {replaying / parsing:.1f} times as long")


def time_reader(path: Path, size: int) -> None:
    """Most of the file is bookkeeping and tool output, as in a current client's."""
    written = turn = 0
    with path.open("wb") as file:
        while written < size:
            turn += 1
            transcript = Transcript(f"turn-{turn}").prompt(f"Fix problem {turn}").agent("Looking.")
            transcript.call("Read", {"file_path": "a.py"}).result("a = 1\n" * 2000).edit("a.py")
            blocks = [{"type": "text", "text": "A line of text.\n" * 10}] * 200
            transcript.lines.append({"type": "api-request-blob", "message": {"content": blocks}})
            written += file.write(transcript.encoded())
    cold = cpu_seconds(lambda: LiveLog(ClaudeLog, path).transcribed())
    reader = LiveLog(ClaudeLog, path)
    reader.transcribed()
    news = Transcript().edit("a.py").encoded()
    with path.open("ab", buffering=0) as file:

        def append_and_read() -> None:
            file.write(news)
            reader.transcribed()

        warm = cpu_seconds(append_and_read, runs=200)
    parsing = cpu_seconds(lambda: parse_all([path]))
    print(
        f"  {written / 1e6:4.1f} MB: cold {cold * 1e3:.0f} ms (json.loads {parsing * 1e3:.0f} ms), "
        f"after one more call {warm * 1e3:.2f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time replay and the transcript reader.")
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        print("Transcript reader")
        for size in (100_000, LARGE_BYTES):
            time_reader(scratch / "growing.jsonl", size)
        time_replay(folder.resolve() if folder else made_up_sessions(scratch / "sessions"), scratch)


if __name__ == "__main__":
    main()
