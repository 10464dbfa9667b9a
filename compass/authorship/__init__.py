"""Who changed each file: turns, their calls, and snapshots of the project around them."""
