"""Workflow rules: what a guard may say, and the engine that applies it."""
