"""Reads objects off the feature layers, and follows them from frame to frame."""

from sc2gym.objects.columns import DOT, REGION, ObjectColumn
from sc2gym.objects.wrappers import Objects, VectorObjects

__all__ = ["DOT", "REGION", "ObjectColumn", "Objects", "VectorObjects"]
