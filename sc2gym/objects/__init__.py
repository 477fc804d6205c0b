"""Reads objects off the feature layers, and follows them from frame to frame."""

from sc2gym.objects.wrappers import Objects, VectorObjects
from sc2gym.spaces import DOT, REGION, ObjectColumn

__all__ = ["DOT", "REGION", "ObjectColumn", "Objects", "VectorObjects"]
