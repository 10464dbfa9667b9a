"""What each kind of guard demands."""
