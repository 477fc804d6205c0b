"""Actors and whole runs on a Ray cluster."""
