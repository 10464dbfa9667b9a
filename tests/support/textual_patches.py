"""What Textual does differently in tests: it waits for real work, and repeats less of it."""

import asyncio
import time

from textual import app as app_module
from textual import pilot as pilot_module
from textual._compositor import Compositor
from textual._context import active_app
from textual.css import stylesheet

MOST_WAIT_SECONDS = 1  # a test may keep a thread busy on purpose

_parsed, _tokens = {}, {}


def parse_each_stylesheet_once(patch):
    """Each app would parse the same text again."""
    parse, tokenize = stylesheet.parse, stylesheet.tokenize_values

    def tokenize_once(variables):
        if (key := tuple(variables.items())) not in _tokens:
            _tokens[key] = tokenize(variables)
        return _tokens[key]

    def parse_once(*source, variable_tokens, **options):
        key = source, id(variable_tokens), *options.values()
        if key not in _parsed:
            _parsed[key] = list(parse(*source, variable_tokens=variable_tokens, **options))
        return _parsed[key]

    patch.setattr(stylesheet, "tokenize_values", tokenize_once)
    patch.setattr(stylesheet, "parse", parse_once)


def draw_when_idle(patch):
    """Pilot waits until the app has nothing left to do, and only then is the screen drawn.

    Its own wait goes by processor time, so on a busy machine it ends too soon.
    """
    draw, to_thread, threads = Compositor.render_update, asyncio.to_thread, set()

    async def counted_thread(*call, **options):
        threads.add(token := object())
        try:
            return await to_thread(*call, **options)
        finally:
            threads.remove(token)

    async def wait_for_idle(_min_sleep=0):
        app, loop = active_app.get(), asyncio.get_running_loop()
        deadline = time.monotonic() + MOST_WAIT_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(0)
            if loop._ready:
                continue
            if not app.is_running or not app.screen_stack:
                return
            if not (threads or app._batch_count or app.screen._update_timer._active.is_set()):
                break
            await asyncio.sleep(0.004)
        if app.screen_stack and app.screen._compositor._dirty_regions:
            draw(app.screen._compositor, screen_stack=app._background_screens)

    def draw_only_screenshots(compositor, full=False, **options):
        return draw(compositor, full, **options) if full else None

    patch.setattr(asyncio, "to_thread", counted_thread)
    patch.setattr(Compositor, "render_update", draw_only_screenshots)
    patch.setattr(app_module, "wait_for_idle", wait_for_idle)
    patch.setattr(pilot_module, "wait_for_idle", wait_for_idle)


def end_workers_first(patch):
    """As a real quit does. `run_test` would leave them at work while it removes the widgets."""
    shut_down = app_module.App._shutdown

    async def shut_down_in_order(app):
        app.workers.cancel_all()
        await shut_down(app)

    patch.setattr(app_module.App, "_shutdown", shut_down_in_order)


def start_tasks_as_a_real_run_does():
    """At once, from Python 3.12. `run_test` leaves that out, and so runs them in another order."""
    asyncio.get_running_loop().set_task_factory(getattr(asyncio, "eager_task_factory", None))
