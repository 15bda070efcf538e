"""Forecasting what lowering or raising TFs would do, through a fitted network."""
