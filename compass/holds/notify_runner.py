"""A script that runs a notify command for a limited time, and writes down why it failed.

It imports nothing of Compass's, so that it starts at once.
"""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

TIME_LIMIT_SECONDS = 30


def run(command: str, report: Path, time_limit: float = TIME_LIMIT_SECONDS) -> None:
    with tempfile.TemporaryFile(dir=report.parent) as errors:
        process = subprocess.Popen(command, shell=True, stderr=errors, start_new_session=True)
        try:
            status = process.wait(time_limit)
            cause = f"it ended with status {status}." if status else ""
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            cause = f"it was stopped after {time_limit:g} seconds, the limit."
        errors.seek(0)
        said = errors.read(2000)
    if cause:
        staged = report.with_suffix(f".{os.getpid()}")
        staged.write_bytes(cause.encode() + b" " + said)
        staged.replace(report)
    else:
        report.unlink(missing_ok=True)


if __name__ == "__main__":
    run(sys.argv[2], Path(sys.argv[1]))
