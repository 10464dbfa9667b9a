"""Files as they were before each write and turn, and putting them back."""
