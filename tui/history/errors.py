"""A history that can't be read or written is reported, and the dashboard goes on."""

import sqlite3

from compass.base.errors import CompassError

STORAGE_ERRORS = (CompassError, OSError, sqlite3.Error)


def unreadable(error: Exception) -> str:
    return f"The history can't be read: {error}"
