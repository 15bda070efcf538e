"""Gene sets, from a GMT file, a table or a dict."""

import os
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from grnscape._core.logs import logger
from grnscape._input.names import is_same_spelling, match_names
from grnscape._io.gene_sets import read_gmt

type GeneSets = str | os.PathLike | Mapping[str, Iterable[str]] | pd.DataFrame

LAYOUTS = (("source", "target"), ("geneset", "genesymbol"))  # decoupler's tables


def read_gene_sets(gene_sets: GeneSets, background: pd.DataFrame, sizes: tuple[int, int]) -> dict[str, np.ndarray]:
    """Return each set as positions in `background`, a part of ``var``, if its size there is within `sizes`."""
    if isinstance(gene_sets, str | os.PathLike):
        gene_sets = read_gmt(gene_sets)
    elif isinstance(gene_sets, pd.DataFrame):
        if not (layouts := [layout for layout in LAYOUTS if set(layout) <= set(gene_sets)]):
            raise ValueError(f"A table of `gene_sets` needs the columns {LAYOUTS[0]}. It has {list(gene_sets)}.")
        name, gene = layouts[0]
        gene_sets = dict(list(gene_sets.dropna(subset=gene).groupby(name, observed=True, sort=False)[gene]))
    if not isinstance(gene_sets, Mapping) or not all(map(pd.api.types.is_list_like, gene_sets.values())):
        raise TypeError("`gene_sets` must be the path of a GMT file, a table, or a dict from names to lists of genes.")
    named = {str(name): {str(gene) for gene in genes} for name, genes in gene_sets.items()}
    everything = pd.Index(sorted(set().union(*named.values())), dtype=object)
    if not is_same_spelling(everything, background.index):
        match_names(everything.difference(background.index), background, "gene_sets", partial=False, owner="fit")

    places = {gene: place for place, gene in enumerate(background.index)}
    found = {name: np.array(sorted(places[gene] for gene in genes if gene in places)) for name, genes in named.items()}
    kept = {name: genes for name, genes in found.items() if sizes[0] <= len(genes) <= sizes[1]}
    summary = (
        f"{len(kept)} of {len(found)} gene sets have {sizes[0]} to {sizes[1]} of the {len(background)} fitted genes"
    )
    if not kept:
        raise ValueError(f"{summary}. Change `min_size` or `max_size`, or fit more genes.")
    logger.info("%s.", summary)
    return kept
