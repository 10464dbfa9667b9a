"""`compass worker`."""

import os

import typer

from compass.base.text import counted
from compass.cli.output import JsonFlag, say, say_json
from compass.hooks.worker.launcher import stop_workers, worker_statuses

worker = typer.Typer(help="Look at or stop the background worker.", no_args_is_help=True)
_NOT_RUNNING = "No worker is running. The next hook call starts one."


@worker.command()
def status(as_json: JsonFlag = False) -> None:
    """Say whether a worker is running."""
    statuses = worker_statuses(os.environ)
    for each in statuses:
        if as_json:
            say_json(each)
        else:
            say(
                f"Worker {each['pid']} (Compass {each['version']}) is running: "
                f"{counted(each['calls'], 'call')} in {counted(each['uptime_seconds'], 'second')}."
            )
    if not statuses and not as_json:
        say(_NOT_RUNNING)


@worker.command()
def stop() -> None:
    """Stop the worker. Nothing is lost, and the next hook call starts another."""
    stopped = stop_workers(os.environ)
    say("\n".join(f"Stopped worker {each['pid']}." for each in stopped) or _NOT_RUNNING)
