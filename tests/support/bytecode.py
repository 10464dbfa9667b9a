"""Loaded before all else, so that Compass is compiled once, and not by each test process."""

import sys

sys.dont_write_bytecode = False
