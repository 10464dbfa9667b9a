"""The commits that users have installed, oldest first."""

import pytest

RELEASES = ("39f5a72", "71bc266")


def since(release):
    """Marks a test of something that older releases didn't have."""
    later = RELEASES[RELEASES.index(release) :]
    return pytest.mark.parametrize("release_name", later, indirect=True, scope="session")
