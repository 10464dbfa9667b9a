"""Reading English: what a message asks, forbids and answers. Nothing here knows of writes."""
