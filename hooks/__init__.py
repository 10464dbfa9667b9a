"""Where Compass meets the agents: the hook client, the worker and the adapters."""
