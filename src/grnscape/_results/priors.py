"""What is known beforehand: a table of edges, an earlier result, or a MuData's links."""

from typing import Literal

import pandas as pd
from anndata import AnnData

from grnscape._input.modality import Data
from grnscape._input.names import match_names
from grnscape._io.files import is_file
from grnscape._io.tables import Table, read_edges
from grnscape._results.regulons import regulon_table
from grnscape._results.slots import missing_result, results_of

type PriorSource = Literal["auto"] | Table | None


def is_auto(prior: PriorSource) -> bool:
    """Whether the prior is left to the data."""
    return isinstance(prior, str) and prior == "auto"


def names_regulons(rna: AnnData, source: object) -> bool:
    """Whether an argument is the key of ``tl.regulons``, even if that has yet to run."""
    return isinstance(source, str) and (
        source in results_of(rna, "regulons") or (source == "regulons" and not is_file(source))
    )


def read_prior_edges(rna: AnnData, prior: Table, argument: str) -> pd.DataFrame:
    """Return ``source``, ``target`` and any ``weight``, with an undirected edge both ways and no weight of 0."""
    if names_regulons(rna, prior):
        if prior not in results_of(rna, "regulons"):
            raise missing_result(rna, str(prior), "regulons")
        if (edges := regulon_table(rna.uns[prior])).empty:
            raise ValueError(f"`{argument}={prior!r}` has no edges, since no TF got a regulon. Pass `{argument}=None`.")
    else:
        edges = read_edges(prior, argument, directions=True)
    match_names(pd.concat([edges["source"], edges["target"]]), rna.var, argument, partial=True)
    edges = both_ways(edges) if "directed" in edges else edges  # as `get.network` gives it
    return (edges[edges["weight"] != 0] if "weight" in edges else edges).reset_index(drop=True)


def both_ways(edges: pd.DataFrame) -> pd.DataFrame:
    """Add the reverse of each edge that is not ``directed``."""
    reverse = edges[~edges["directed"]].rename(columns={"source": "target", "target": "source"})
    return pd.concat([edges, reverse], ignore_index=True)


def linked_atac(data: Data, atac_mod: str) -> AnnData | None:
    """Return the ATAC modality, or None if the data plainly has none."""
    modalities = getattr(data, "mod", {})
    if atac_mod not in modalities and (atac_mod != "atac" or {"atac", "peaks"} & {*map(str.casefold, modalities)}):
        raise KeyError(f"No modality {atac_mod!r}. Pass one of {list(modalities)} as `atac_mod`, or `prior=None`.")
    return modalities.get(atac_mod)
