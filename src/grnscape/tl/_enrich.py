"""``tl.enrich``."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.checks import require_choice, require_count
from grnscape._core.logs import logger, progress
from grnscape._core.tasks import count_workers
from grnscape._input.assay import Assay
from grnscape._input.modality import Data, writable
from grnscape._methods.enrichment.inputs import GeneSets, read_gene_sets
from grnscape._methods.enrichment.tests import over_representation, ranked_enrichment, signal_to_noise
from grnscape._results.factors import Factors, holds_factors
from grnscape._results.findings import finding_key, join_groups, write_finding
from grnscape._results.hubs import Hubs
from grnscape._results.slots import FindingSlots

MIN_CELLS = 3


def enrich(
    data: Data,
    gene_sets: GeneSets,
    *,
    of: Literal["hubs", "modules", "factors"] | None = None,
    n_hubs: int = 20,
    by: Literal["mean", "variance"] = "mean",
    min_size: int = 5,
    max_size: int = 500,
    layer: str | None = None,
    key: str | None = None,
    key_added: str | None = None,
    rna_mod: str = "rna",
    n_jobs: int | None = None,
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> Data | None:
    """Test gene sets against hubs, modules or factors, with the fitted genes as the background.

    For modules and factors, genes without any count are left out.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.hubs` or :func:`~grnscape.tl.ggeraphf`.
    gene_sets
        The path of a GMT file, a dict from names to genes, or a table of ``source`` and ``target`` as decoupler gives
        it. Nothing is downloaded, and case is never folded.
    of
        "hubs" and "modules" test over-representation among the top hubs of each group, or the genes of each module.
        "factors" runs GSEA on genes ranked by signal-to-noise ratio between the cells that a factor leads and the rest.
        By default, "hubs" for a CeSpGRN fit and "factors" for a GGeraPHF fit.
    n_hubs, by
        How many hubs to take, and whether by the mean or the variance of their total weight.
    min_size, max_size
        The fewest and most fitted genes that a set may have.
    layer
        For "factors", the expression to rank, by default the fit's. Counts are log-normalised.
    key
        The fit's `key_added`. By default "cespgrn" or "ggeraphf", whichever `of` needs or the data has.
    key_added
        Where to store the result in ``uns``, by default ``f"{key}_{of}_enrichment"``.
    rna_mod
        The RNA modality of a MuData.
    n_jobs
        Number of threads, all by default. The result does not depend on it.
    rng
        Seed or generator for GSEA's permutations.
    copy
        Whether to write into a copy of `data`, and return that.

    Returns
    -------
    Writes the tables ``terms`` and ``hits`` to ``uns[key_added]``. Read them with :func:`~grnscape.get.enrichment`.
    """
    data, rna = writable(data, rna_mod, copy)
    var = Assay(rna).var
    subject, key = _choose_subject(rna, of, key)
    name = finding_key(rna, "enrich", key, key_added or FindingSlots(key).enrichment(subject))
    for argument, value in (("n_hubs", n_hubs), ("min_size", min_size), ("max_size", max_size)):
        require_count(argument, value)
    params = {"of": subject, "min_size": min_size, "max_size": max_size}
    if subject == "hubs":
        hubs = Hubs(data, rna, key)
        key, (genes, lists) = hubs.key, _hub_lists(hubs, n_hubs, by)
        params |= {"n_hubs": n_hubs, "by": by, "groupby": hubs.params.get("groupby")}
    else:
        genes, lists = _module_lists(Factors(rna, key))
    sets = read_gene_sets(gene_sets, var.reindex(genes), (min_size, min(max_size, len(genes) - 1)))

    if subject == "factors":
        tables = _test_factors(Factors(rna, key), genes, sets, layer, np.random.default_rng(rng), count_workers(n_jobs))
    else:
        tables = {group: over_representation(chosen, sets, len(genes)) for group, chosen in lists.items()}

    terms = join_groups(tables)
    hits = terms.pop("genes")
    long = pd.DataFrame({"gene": genes[np.concatenate(hits.tolist())]})  # each term's `n_hits` genes in turn
    write_finding(data, rna, name, "enrich", key, params, terms=terms, hits=long)
    return data if copy else None


def _choose_subject(rna: AnnData, of: str | None, key: str | None) -> tuple[str, str]:
    """Fill in whichever of `of` and `key` the other, or the data, settles."""
    if of is not None:
        require_choice("of", of, ["hubs", "modules", "factors"])
        return of, key or ("cespgrn" if of == "hubs" else "ggeraphf")
    if key is None and "cespgrn" in rna.uns and "ggeraphf" in rna.uns:
        raise ValueError("The data has both kinds of fit. Pass 'hubs', 'modules' or 'factors' as `of`.")
    key = key or ("ggeraphf" if "ggeraphf" in rna.uns else "cespgrn")
    return "factors" if holds_factors(rna, key) else "hubs", key


def _hub_lists(hubs: Hubs, n_hubs: int, by: str) -> tuple[pd.Index, dict[str, np.ndarray]]:
    genes = hubs.networks.genes
    if n_hubs >= len(genes):
        raise ValueError(f"`n_hubs` must be below the {len(genes)} fitted genes, which are the background.")
    ranked = hubs.ranked("strength", by)
    return genes, {group: table.index[table[by] > 0][:n_hubs].to_numpy() for group, table in ranked.items()}


def _module_lists(fitted: Factors) -> tuple[pd.Index, dict[str, np.ndarray]]:
    modules = pd.Series(fitted.modules, fitted.genes).iloc[fitted.members()].sort_index()
    return modules.index, {fitted.names[module]: np.flatnonzero(modules == module) for module in np.unique(modules)}


def _test_factors(
    fitted: Factors, genes: pd.Index, sets: dict, layer: str | None, rng: np.random.Generator, threads: int
) -> dict[str, pd.DataFrame]:
    rna, leading = fitted.adata, fitted.scores(None).to_numpy().argmax(axis=1)
    sizes = np.bincount(leading, minlength=len(fitted.names))
    testable = np.flatnonzero(np.minimum(sizes, rna.n_obs - sizes) >= MIN_CELLS)
    if not len(testable):
        raise ValueError(f"No factor leads in {MIN_CELLS} cells and not in {MIN_CELLS} others. Use `of='modules'`.")
    if len(testable) < len(sizes):
        logger.warning("Left out %s, which lead in too few or too many cells.", fitted.names.delete(testable).tolist())
    values = fitted.levels(genes, layer)
    seed, tables = int(rng.integers(2**31)), {}
    with progress("Factors", len(testable)) as step:
        for factor in testable:
            tables[fitted.names[factor]] = ranked_enrichment(
                signal_to_noise(values, leading == factor), sets, seed, threads
            )
            step()
    return tables
