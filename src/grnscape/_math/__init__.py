"""Numerics that methods share, on arrays alone."""
