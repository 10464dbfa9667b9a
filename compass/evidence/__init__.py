"""Facts about a write that can be found without a model."""
