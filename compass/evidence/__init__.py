"""What speaks against a write: the conversation, read once, and the rules that weigh it."""
