"""Finds an environment, and describes what an agent sees and does in it."""
