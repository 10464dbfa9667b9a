"""The `compass` command."""

import sys


def main() -> None:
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
