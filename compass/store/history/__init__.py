"""The history of verdicts: its table, search, export and sums."""
