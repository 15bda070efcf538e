"""Intervals, annotations and motifs, on arrays and tables alone."""
