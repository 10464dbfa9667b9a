"""Each rule compares a write with what was asked, and yields findings."""
