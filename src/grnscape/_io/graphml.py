"""Writing GraphML from tables, without the tree of elements that networkx would build."""

from collections.abc import Iterator
from typing import BinaryIO
from xml.sax.saxutils import escape, quoteattr

import pandas as pd
from networkx.utils import open_file

TYPES = {"b": "boolean", "f": "double"}


@open_file(0, mode="wb")
def write_graphml(file: BinaryIO, nodes: pd.DataFrame, edges: pd.DataFrame, *, directed: bool) -> None:
    """Write `nodes` by their index and `edges` by ``source`` and ``target``, with all other columns as attributes."""
    ids = {name: quoteattr(name) for name in nodes.index}
    ends = zip(edges["source"].map(ids).tolist(), edges["target"].map(ids).tolist(), strict=True)
    tables = {"node": nodes, "edge": edges.drop(columns=["source", "target"])}
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *(
            f'<key id={quoteattr(name)} for="{kind}" attr.name={quoteattr(name)} '
            f'attr.type="{TYPES.get(dtype.kind, "string")}"/>'
            for kind, table in tables.items()
            for name, dtype in table.dtypes.items()
        ),
        f'<graph edgedefault="{"directed" if directed else "undirected"}">',
        *map("<node id={}>{}</node>".format, ids.values(), _attributes(nodes), strict=True),
        *map("<edge source={0[0]} target={0[1]}>{1}</edge>".format, ends, _attributes(tables["edge"]), strict=True),
        "</graph>\n</graphml>\n",
    ]
    file.write("\n".join(lines).encode())


def _attributes(table: pd.DataFrame) -> Iterator[str]:
    """Return each row as ``<data>`` elements."""
    columns = []
    for name, column in table.items():
        start, values = f"<data key={quoteattr(name)}>", column.tolist()
        if column.dtype.kind != "f":
            values = column.map({True: "true", False: "false"} if column.dtype == bool else escape).tolist()
        columns.append([f"{start}{value}</data>" for value in values])
    return map("".join, zip(*columns, strict=True))
