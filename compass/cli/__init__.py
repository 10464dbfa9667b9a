"""The `compass` command."""

import gc
import sys

# An import or a frame of the dashboard makes thousands of objects. Python collects after every 700.
_OBJECTS_PER_COLLECTION = 50_000


def main() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    # Claude Code runs these two all the time, so they don't pay for the argument parser.
    if sys.argv[1:] == ["hook"] or sys.argv[1:-1] == ["hook", "--agent"]:
        from compass.cli.hook import hook

        hook(*sys.argv[3:])
    elif sys.argv[1:] == ["statusline"]:
        from compass.cli.statusline import statusline

        statusline()
    else:
        from compass.cli.app import run

        run(sys.argv[1:])
