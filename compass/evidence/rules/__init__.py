"""The rules that compare a write with the conversation. Each yields findings."""
