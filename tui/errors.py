"""What the dashboard reports, and then goes on."""

from compass.base.errors import CompassError
from compass.store.database import STORAGE_ERRORS

REPORTED_ERRORS = (CompassError, *STORAGE_ERRORS)


def unreadable(error: Exception) -> str:
    return f"The history can't be read: {error}"
