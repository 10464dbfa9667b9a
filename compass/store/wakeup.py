"""Waking the dashboards at once. A file watcher polls, so it is either late or never idle."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def doorbell(folder: Path) -> Iterator[int]:
    """A descriptor that becomes readable when someone rings."""
    staged = folder / secrets.token_hex(8)
    os.mkfifo(staged, 0o600)
    pipe = os.open(staged, os.O_RDWR | os.O_NONBLOCK)
    # Named only once it is open, or a ringer would take it for a dead dashboard's.
    path = staged.rename(staged.with_suffix(".pipe"))
    try:
        yield pipe
    finally:
        os.close(pipe)
        path.unlink(missing_ok=True)


def ring(folder: Path) -> None:
    """Never waits or fails: a dashboard that misses this sees the file a moment later."""
    for path in folder.glob("*.pipe"):
        try:
            with open(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as pipe:
                pipe.write(b"!")
        except OSError as error:
            if error.errno == errno.ENXIO:  # its dashboard was killed
                with suppress(OSError):
                    path.unlink()
