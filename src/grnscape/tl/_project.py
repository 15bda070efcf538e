"""Scoring new cells against a GGeraPHF fit."""

from copy import deepcopy

import numpy as np

from grnscape._core.tasks import count_workers
from grnscape._input.assay import Assay
from grnscape._input.design import read_batches
from grnscape._input.modality import Data, annotated, modality, writable
from grnscape._input.names import match_names
from grnscape._methods.ggeraphf.inputs import fitted_state, genes_in_var, read_counts
from grnscape._methods.ggeraphf.model import Model
from grnscape._methods.ggeraphf.outputs import write_factors
from grnscape._methods.ggeraphf.pipeline import Fit
from grnscape._methods.ggeraphf.projection import project_cells
from grnscape._methods.ggeraphf.quality import reconstruction
from grnscape._results.factors import Factors
from grnscape._results.slots import GgeraphfSlots, require_free_key

INHERITED = ("fingerprint", "budget_rates", "model_scale", "scale")


def project(
    data: Data,
    reference: Data,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    gene_symbols: str | None = None,
    batch_key: str | None = None,
    fractional: bool = False,
    key: str = "ggeraphf",
    key_added: str | None = None,
    rna_mod: str = "rna",
    n_jobs: int | None = None,
    copy: bool = False,
) -> Data | None:
    """Score new cells against the factors of a GGeraPHF fit, which stay fixed.

    Genes are matched by name. Those that `data` lacks count as unmeasured, not as zero.

    Parameters
    ----------
    data
        AnnData or MuData with raw counts of the new cells.
    reference
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    layer
        Layer of counts to use instead of ``X``.
    use_raw
        Whether to read ``.raw`` instead of ``X``, for the genes that ``var`` has.
    gene_symbols
        A ``var`` column of symbols, where ``var_names`` are IDs. By default the fit's, if `data` has that column.
    batch_key
        An ``obs`` column of `data`. A batch that the fit knows by name keeps its effects, and another gets its own.
        By default the fit's `batch_key`, if `data` has that column.
    fractional
        Accept counts that are not whole, as after correcting for ambient RNA.
    key
        The fit's `key_added`.
    key_added
        Name of the result in `data`. By default `key`.
    rna_mod
        The RNA modality of a MuData.
    n_jobs
        Number of threads, all by default. The result does not depend on it.
    copy
        Whether to write into a copy of `data`, and return that.

    Returns
    -------
    It writes the new cells' ``obsm["X_ggeraphf"]`` and ``obsm["ggeraphf_scores"]``, and the fit's loadings,
    specificity and modules, so that the plots of factors work on `data`. The networks stay with `reference`.
    """
    data, rna = writable(data, rna_mod, copy)
    slots = GgeraphfSlots(key if key_added is None else key_added)
    fitted = Factors(modality(reference, rna_mod), key)
    if rna is fitted.adata and slots.key == key:
        raise ValueError("`data` is the reference itself, and this would overwrite its fit. Pass another `key_added`.")
    require_free_key(rna, slots, "ggeraphf")
    if gene_symbols is None and (column := fitted.result["params"].get("gene_symbols")) in rna.var:
        gene_symbols = column
    assay = Assay(rna, layer, use_raw=use_raw, gene_symbols=gene_symbols, fitted=fitted.result["genes"])
    shared = match_names(fitted.genes[fitted.modules >= 0], assay.var, "reference", partial=True)
    if batch_key is None and (column := fitted.result["params"].get("batch_key")) in (
        *rna.obs,
        *annotated(data, rna).obs,
    ):
        batch_key = column
    batches = read_batches(data, rna, batch_key)
    counts = read_counts(assay, shared & genes_in_var(assay, None), fractional=fractional)

    genes = fitted.genes.get_indexer_for(counts.names)
    model, notes = Model(counts.matrix, batches.codes[counts.cells]), {n: deepcopy(fitted.result[n]) for n in INHERITED}
    is_new = ~batches.categories.isin(fitted.result["batches"]) & (batch_key is not None)
    to_model = notes["model_scale"] / notes["scale"]
    fixed = fitted_state(fitted, slice(0), genes, batches.categories)
    state = project_cells(model, fixed, to_model, notes["budget_rates"][0], is_new, count_workers(n_jobs))

    params = {**assay.params, "batch_key": batch_key, "fractional": fractional, "n_factors": len(fitted.names)}
    notes["params"] = {name: value for name, value in params.items() if value is not None}
    notes["batches"] = np.asarray(batches.categories, object)
    specificity = fitted.get("varm", fitted.slots.specificity)[genes]
    write_factors(rna, slots, Fit(state, specificity, {"reconstruction": reconstruction(model, state)}), counts, notes)
    return data if copy else None
