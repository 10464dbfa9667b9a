"""What each turn changed, and taking it back."""
