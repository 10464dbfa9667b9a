"""`compass hook`."""


def hook() -> None:
    """Handle one hook event: its JSON on stdin, the reply on stdout."""
    from compass.hooks.client import main

    main()
