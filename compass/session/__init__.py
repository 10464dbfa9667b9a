"""A live session: from an agent's event to the reply."""
