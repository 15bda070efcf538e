"""Tests of rewiring and summaries of networks, on arrays only."""
