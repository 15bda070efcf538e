"""Factors, gene modules and a refined graph. Start at `model`."""
