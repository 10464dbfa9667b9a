"""The process that keeps Compass loaded between hook calls."""


def main() -> None:
    """What the first release's launcher starts, in a hook that has waited through an upgrade."""
    from compass.hooks.worker import server

    server.main()
