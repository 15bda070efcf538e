"""Tests of change in an edge. Start at `deviations`."""
