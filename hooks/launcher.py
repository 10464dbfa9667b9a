"""What the first release's client imports when its worker ends.

A hook that waits for an answer through an upgrade still runs that client. If the import failed,
the held write would go ahead.
"""

from compass.hooks.worker.launcher import answer_without_worker

__all__ = ["answer_without_worker"]
