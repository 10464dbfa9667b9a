"""Timers that may be late, but are never dropped."""

from textual.message_pump import MessagePump
from textual.timer import Timer, TimerCallback


class SureTimers(MessagePump):
    """Textual skips a timer's only tick if another thread runs past it as the timer starts.

    Painting is paused until such a tick, so the dashboard would freeze for good.
    """

    def set_timer(
        self,
        delay: float,
        callback: TimerCallback | None = None,
        *,
        name: str | None = None,
        pause: bool = False,
    ) -> Timer:
        timer = super().set_timer(delay, callback, name=name, pause=True)  # or it may start at once
        timer._skip = False
        if not pause:
            timer.resume()
        return timer
