import errno
import fcntl
import os
import sys

import pytest

from compass.base.files import flush_to_disk

F_FULLFSYNC = 51  # in macOS's <sys/fcntl.h>


@pytest.mark.parametrize(
    ("platform", "is_refused", "expected"),
    [("linux", False, ["fsync"]), ("darwin", False, ["full"]), ("darwin", True, ["fsync"])],
)
def test_a_durable_write_gets_as_far_as_the_system_allows(
    monkeypatch, platform, is_refused, expected
):
    flushes = []

    def control(descriptor, command):
        assert (descriptor, command) == (7, F_FULLFSYNC)
        if is_refused:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        flushes.append("full")

    with monkeypatch.context() as system:
        system.setattr(sys, "platform", platform)
        system.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
        system.setattr(fcntl, "fcntl", control)
        system.setattr(os, "fsync", lambda descriptor: flushes.append("fsync"))
        flush_to_disk(7)
    assert flushes == expected
