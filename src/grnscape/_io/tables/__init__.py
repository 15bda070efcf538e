"""Tables and lists of names, from a DataFrame or from a file as people and their tools save it."""

from grnscape._io.tables.columns import Table
from grnscape._io.tables.edges import read_edges
from grnscape._io.tables.names import read_names

__all__ = ["Table", "read_edges", "read_names"]
