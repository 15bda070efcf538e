"""A call of every public function that takes data, and its result in a form that ignores the order of the data."""

import inspect
import tempfile
from functools import cache
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import sparse

import grnscape as gs
from grnscape.datasets._paired import join_modalities

ODD = {"gene0": "NKX2-5", "gene4": "HLA-A/B (x)"}
GENES = [ODD.get(f"gene{number}", f"gene{number}") for number in range(20)]  # 3 TFs, 7 targets and 10 not in a network
EDGE = ("NKX2-5", "HLA-A/B (x)")
SETS = {"a/b": GENES[:5], "c (d)": GENES[3:9]}
SMALL = {"genes": GENES[:10], "tfs": GENES[:3], "sample_sizes": 60, "penalties": 0.05, "n_anchors": 6}
KNOWN = pd.DataFrame({"source": GENES[0], "target": GENES[3:10]})
IN_TIME = {"pseudotime": "pseudotime", "branch_key": "type"}


@cache
def simulated():
    mdata = gs.datasets.simulate_multiome(120, 10, n_tfs=3, n_background=10, mean_count=20, open_count=2)
    rna, atac, rng = mdata["rna"], mdata["atac"], np.random.default_rng(0)
    rna.var_names = GENES
    for adata in (rna, atac):
        adata.uns = {name: table.replace(ODD) for name, table in adata.uns.items() if isinstance(table, pd.DataFrame)}
    rna.obs["type"] = pd.Categorical(np.tile(["NK/T", "B (naive)"], 60))
    rna.obs["donor"] = pd.Categorical(np.repeat(["d/1", "d/2"], 60))
    rna.obs["is_late"] = rna.obs["pseudotime"] > 0.5
    rna.obsm.update(spatial=rng.random((120, 2)), X_umap=rng.random((120, 2)))
    rna.varp["true_grn"] = np.eye(20, k=3) * (np.arange(20) < 10)
    return rna, atac


@cache
def analysed():
    """The RNA and the ATAC after every tool. Copy them before any change."""
    mdata = join_modalities(*(adata.copy() for adata in simulated()))
    gs.tl.ggeraphf(mdata, graph=None, key_added="chosen", n_starts=1)
    for name in TOOLS:
        call(name, mdata, **({"reference": mdata} if name == "tl.project" else {}))
    return mdata["rna"], mdata["atac"]


def plain():
    return join_modalities(*(adata.copy() for adata in analysed()))


def rejoined(*parts, **settings):
    return ad.concat(parts, merge="first", uns_merge="first", **settings)


def _column(data, column):
    places = [data] if isinstance(data, AnnData) else [data, *data.mod.values()]
    return next(place.obs[column] for place in places if column in place.obs)


# A name may end in a word that tells two calls of one function apart. An argument that is a function gets the data.
TOOLS = {  # each with the getter of its result, in an order in which they can run
    "pp.link_peaks": ({"annotation": lambda _: simulated()[1].uns["tss"]}, "get.evidence"),
    "pp.link_motifs": ({"table": lambda _: simulated()[1].uns["peak_tf"]}, "get.evidence"),
    "tl.cespgrn": ({**SMALL, "prior": None}, "get.edges"),
    "tl.cespgrn atac": ({**SMALL, "key_added": "atac"}, "get.network atac"),
    "tl.stability": ({"n_subsamples": 2, "cells": "is_late"}, "get.network"),
    "tl.stability atac": ({"n_subsamples": 2, "key": "atac"}, "get.network atac"),
    "tl.rewiring": ({"along": "pseudotime", "branch_key": "type"}, "get.rewiring"),
    "tl.differential": ({"groupby": "type", "sample_key": "donor"}, "get.differential"),
    "tl.hubs": ({"groupby": "type"}, "get.hubs"),
    "tl.ggeraphf": ({"n_factors": 2, "graph": "true_grn", "batch_key": "donor", "n_starts": 2}, "get.regulons modules"),
    "tl.regulons": ({"tfs": GENES[:3], "prior": lambda _: KNOWN, "batch_key": "donor"}, "get.activity"),
    "tl.regulons atac": ({"key_added": "linked"}, "get.network linked"),
    "tl.drivers": ({"groupby": "type", "sample_key": "donor"}, "get.drivers"),
    "tl.dynamics": ({"along": "pseudotime", "branch_key": "type", "tfs": GENES[:3]}, "get.network dynamics"),
    "tl.perturb": ({"levels": {GENES[0]: 0, GENES[1]: 2}, "groupby": "type"}, "get.perturbation"),
    "tl.perturb screen": ({"along": "pseudotime", "key": "cespgrn"}, "get.perturbation_scores"),
    "tl.project": ({"reference": lambda _: analysed()[0], "key_added": "new"}, "pl.factor_embedding new"),
    "tl.enrich": ({"gene_sets": SETS, "of": "hubs", "n_hubs": 4}, "get.enrichment"),
    "tl.enrich factors": ({"gene_sets": SETS, "of": "factors"}, "get.enrichment factors"),
}
READERS = {
    "get.activity": {},
    "get.drivers": {},
    "get.network dynamics": {"key": "dynamics", "min_weight": 0},
    "get.network linked": {"key": "linked", "min_weight": 0},
    "get.regulons modules": {"key": "ggeraphf"},
    "pl.activity_embedding": {"tfs": EDGE[0]},
    "pl.activity_heatmap": {"groupby": "type", "n_tfs": 1},
    "pl.activity_pseudotime": {"tfs": EDGE[0], **IN_TIME},
    "pl.activity_spatial": {"tfs": EDGE[0]},
    "pl.drivers": {"group": "NK/T"},
    "pl.regulon": {"tfs": "gene1"},
    "get.differential": {"group": "NK/T"},
    "get.edges": {},
    "get.enrichment": {"of": "hubs"},
    "get.enrichment factors": {"of": "factors"},
    "get.evidence": {"source": EDGE[0], "target": EDGE[1], "groupby": "type"},
    "get.graph": {"groupby": "type", "group": "NK/T"},
    "get.graph refined": {"key": "ggeraphf"},
    "get.hubs": {"measure": "n_targets"},
    "get.network": {"cells": "is_late"},
    "get.network atac": {"key": "atac", "cells": lambda data: _column(data, "type") == "NK/T"},
    "get.perturbation": {},
    "get.perturbation_scores": {"key": "cespgrn"},
    "get.regulons": {},
    "get.rewiring": {},
    "get.tensor": {"cells": lambda _: simulated()[0].obs_names[[18, 13]]},
    "get.triplets": {"groupby": "type"},
    "get.variable_edges": {},
    "get.write_graphml": {"groupby": "type", "group": "NK/T"},
    "metrics.evaluate": {"n_cells": 1},
    "metrics.evaluate varp": {"n_cells": 1, "truth": "true_grn"},
    "pl.adjacency": {"which": "refined"},
    "pl.block_matrix": {},
    "pl.compare_networks": {"groupby": "type", "n_edges": 3},
    "pl.convergence": {},
    "pl.edge_embedding": {"edges": EDGE},
    "pl.edge_expression": {"edge": EDGE, **IN_TIME},
    "pl.edge_pseudotime": {"edges": EDGE, **IN_TIME},
    "pl.edge_spatial": {"edges": EDGE},
    "pl.edge_variance": {"group": "NK/T", "n_edges": 2},
    "pl.enrichment": {"of": "hubs", "group": "NK/T"},
    "pl.factor_correlation": {},
    "pl.factor_embedding": {"factors": 0},
    "pl.factor_embedding new": {"factors": 0, "key": "new"},
    "pl.factor_pseudotime": {"factors": 0, **IN_TIME},
    "pl.factor_selection": {"key": "chosen"},
    "pl.factor_spatial": {"factors": 0},
    "pl.hubs": {"group": "NK/T", "n_genes": 2},
    "pl.locus": {"gene": EDGE[1], "groupby": "type"},
    "pl.module_scores": {"factors": 0},
    "pl.network": {"groupby": "type", "group": "NK/T", "n_edges": 3},
    "pl.perturbation_embedding": {"groupby": "type", "n_arrows": 4},
    "pl.perturbation_genes": {"groupby": "type", "group": "NK/T", "n_genes": 3},
    "pl.perturbation_scores": {},
    "pl.reconstruction": {},
    "pl.regulator_targets": {"regulators": EDGE[0], **IN_TIME},
    "pl.rewiring_heatmap": {"group": "NK/T", "max_qvalue": 1, "n_edges": 3},
    "pl.top_genes": {"factors": 0, "n_genes": 3},
    "pl.volcano": {"of": "differential", "n_labels": 1},
}
CALLS = {name: arguments for name, (arguments, _) in TOOLS.items()} | READERS


def call(name, data, **overrides):
    """Call a function, with those of `overrides` that it takes."""
    package, function = name.split()[0].split(".")
    function = getattr(getattr(gs, package), function)
    given = {key: value for key, value in overrides.items() if key in inspect.signature(function).parameters}
    arguments = {key: value(data) if callable(value) else value for key, value in (CALLS[name] | given).items()}
    if function is not gs.get.write_graphml:
        return function(data, **arguments)
    with tempfile.TemporaryDirectory() as folder:
        function(data, Path(folder, "graph.xml"), **arguments)
        return nx.read_graphml(Path(folder, "graph.xml"))


def outcome(name, data, **overrides):
    """Return what a call gives or, for a tool, what its getter then gives, as sorted tables."""
    result = call(name, data, **overrides)
    if name in TOOLS:
        result = call(TOOLS[name][1], data, **overrides)
    tables = [_sorted(table) for table in _tables(result)]
    plt.close("all")
    return tables


def assert_same(found, expected, atol=1e-5):
    for one, other in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(one, other, check_dtype=False, check_column_type=False, atol=atol, rtol=1e-4)


def _tables(result):
    if isinstance(result, Axes | Figure):
        return [table for ax in result.get_figure(root=True).axes for table in _drawn(ax)]
    if isinstance(result, AnnData):
        cells = result.obs[["type"]].astype(str).assign(x=result.obsm["X_umap"][:, 0])
        return [
            cells.reset_index(names="cell"),
            result.var.join(result.to_df().T).reset_index(drop="source" in result.var),
        ]
    if isinstance(result, nx.Graph):
        return [nx.to_pandas_edgelist(result), pd.DataFrame(dict(result.nodes(data=True))).T.reset_index()]
    if isinstance(result, np.ndarray):
        return [pd.DataFrame(result.reshape(-1, result.shape[-1])).reset_index()]
    return [result.reset_index() if isinstance(result, pd.Series) else result]


def _drawn(ax):
    labels = [*ax.texts, ax.title, *(ax.get_legend().texts if ax.get_legend() else [])]
    yield pd.DataFrame({"text": [label.get_text() for label in labels]})
    for dots in ax.collections:
        points, colours = np.asarray(dots.get_offsets()), dots.get_array()
        coloured = colours is not None and colours.shape == (len(points),)
        yield pd.DataFrame(np.column_stack([points, colours]) if coloured else points)
        if len(points) == 1 and dots.get_paths():
            yield pd.DataFrame(dots.get_paths()[0].vertices).reset_index()
    arrays = [line.get_xydata() for line in ax.lines] + [np.asarray(image.get_array()) for image in ax.images]
    arrays += [np.array([bar.get_bbox().bounds for bar in bars]) for bars in ax.containers if hasattr(bars, "patches")]
    yield from (pd.DataFrame(array).reset_index() for array in arrays)


def _sorted(table):
    table = table.reset_index(drop=True)
    if "directed" in table:
        swap = ~table["directed"] & (table["source"] > table["target"])
        table.loc[swap, ["source", "target"]] = table.loc[swap, ["target", "source"]].to_numpy()
    if "genes" in table:
        table["genes"] = [" ".join(sorted(genes)) for genes in table["genes"]]
    if "source" in table or "n_targets" in table or "is_perturbed" in table:
        table = table[sorted(table)]
    return table.sort_values(list(table.select_dtypes([object, "str"])) or list(table)[:2]).reset_index(drop=True)


def contents(data):
    """Return a digest of everything that an object holds in memory."""
    parts = [data] if isinstance(data, AnnData) else [data, *data.mod.values()]
    slots = [[part.obs, part.var, *map(dict, (part.obsm, part.varm, part.varp, part.uns))] for part in parts]
    matrices = [[part.X, dict(part.layers)] for part in parts if isinstance(part, AnnData) and not part.isbacked]
    return list(_leaves([slots, matrices]))


def _leaves(value):
    if isinstance(value, dict):
        value = [*map(list, sorted(value.items(), key=lambda item: str(item[0])))]  # X is layer None
    if isinstance(value, pd.DataFrame):
        value = [value.index.tolist(), *([name, column.to_numpy()] for name, column in value.items())]
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, list):
        for part in value:
            yield from _leaves(part)
    elif isinstance(value, np.ndarray):
        yield str(value.tolist()) if value.dtype == object else hash(value.tobytes())
    else:
        yield repr(value)
