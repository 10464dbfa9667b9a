"""The evaluator that calls any endpoint with OpenAI's Chat Completions API."""
