"""What a test of edges reads from the data."""

import numpy as np
from anndata import AnnData

from grnscape._core.memory import require_memory
from grnscape._input.design import read_codes
from grnscape._input.expression import Expression
from grnscape._input.modality import Data
from grnscape._math.pooled.prior import Prior
from grnscape._methods.edge_tests.deviations import Observations
from grnscape._methods.edge_tests.tuning import MAX_EDGES_PER_GENE
from grnscape._results.networks import Networks
from grnscape._results.summaries import pair_moments


def read_observations(
    data: Data, rna: AnnData, networks: Networks, layer: str | None, rng: np.random.Generator, n_jobs: int | None
) -> Observations:
    """Read the expression that the networks were fitted to, or the same genes from another `layer`."""
    assay = networks.assay(rna, layer)
    field, n_genes, params, as_fitted = networks.field, len(networks.genes), networks.params, layer is None
    job = f"Testing {rna.n_obs:,} cells × {n_genes:,} genes"
    require_memory(32 * rna.n_obs * n_genes + 200 * n_genes**2, job, "Subset the cells, or fit fewer `genes`.")
    expression = Expression(assay, counts=params.get("counts") if as_fitted else None, undo_normalisation=True)
    if as_fitted and expression.kind == "signed" and params["values"] != "signed":
        raise ValueError(
            f"{assay.label} was scaled or regressed after the fit, which hides how well genes are detected. "
            "Pass a `layer` of counts or log-normalised values, or test `adata.raw.to_adata()`."
        )
    context = expression.choose_genes(assay.names.isin(networks.genes), None)[1]
    cells = expression.cells(networks.genes, context, read_codes(data, rna, params.get("batch_key")))
    if field.confidence is None:
        asked = np.argsort(-pair_moments(field.mixing, field.anchors)[1], kind="stable")[: MAX_EDGES_PER_GENE * n_genes]
        asked = asked[field.weighted()[asked]]
    else:
        asked = field.listed(None)
    prior = Prior(n_genes, networks.is_tf if networks.is_tf.any() else None)  # whose pairs are the fit's edges
    return Observations(cells, prior, asked, rng, n_jobs)
