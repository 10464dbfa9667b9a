"""The evaluator that calls Anthropic's Messages API."""
