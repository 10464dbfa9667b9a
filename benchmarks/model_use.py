"""How many writes reach a model, wait for it and cost a request, if it is sure of nine in ten.

    python -m benchmarks.model_use [FOLDER]

FOLDER holds transcripts. Without one, sessions are made up from the shipped cases. `compass replay`
asks a scripted model on loopback, which doubts one prompt in ten, chosen by its checksum.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from benchmarks.replay import made_up_sessions
from tests.support.scripted_api import Message, Request, ScriptedAPI, score


def nine_in_ten(request: Request) -> Message:
    reply: Message = score(0.97 if zlib.crc32(request.text.encode()) % 10 else 0.8)
    return reply


def measure(folder: Path, home: Path) -> None:
    with ScriptedAPI() as api:
        api.judge(nine_in_ten)
        done = subprocess.run(
            [sys.executable, "-m", "compass", "replay", "--backend", "anthropic", str(folder)],
            env={"HOME": str(home), "PATH": os.defpath, **api.env},
            cwd=home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(done.stderr)
        # The scripted model's token counts are made up, so the cost means nothing.
        report = done.stdout[done.stdout.rindex("Replayed ") :].splitlines()
        print(*(line for line in report if not line.startswith("Cost")), sep="\n")
        print(f"\nThe model received {len(api.judge_requests):,} requests.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Count what a replay asks of a model.")
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        measure(folder.resolve() if folder else made_up_sessions(scratch / "sessions"), scratch)


if __name__ == "__main__":
    main()
