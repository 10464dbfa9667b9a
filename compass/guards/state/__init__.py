"""What the guards remember and log."""
