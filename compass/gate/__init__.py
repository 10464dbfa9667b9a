"""The decision on one call, shared by the hooks, replay, eval and calibration."""
