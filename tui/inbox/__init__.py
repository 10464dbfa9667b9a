"""The inbox: held writes, and the three answers."""
