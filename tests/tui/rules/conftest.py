from tests.support.guards import agent  # noqa: F401
