"""The evaluator that runs the user's own `claude` program."""
