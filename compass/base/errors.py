"""The error that Compass shows as a message, never as a traceback."""


class CompassError(Exception):
    """Something the user can mend. The message names the cause and, where known, the fix."""
