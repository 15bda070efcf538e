"""GGeraPHF: regulons, cell factors and a refined network from counts and a graph."""

from numbers import Integral, Real
from typing import Literal

import numpy as np

from grnscape._core.checks import require_choice, require_extra
from grnscape._core.memory import require_memory
from grnscape._core.tasks import count_workers
from grnscape._input.assay import Assay
from grnscape._input.design import read_batches
from grnscape._input.modality import Data, writable
from grnscape._input.names import Selection
from grnscape._methods.ggeraphf.graph_inputs import (
    GraphInput,
    correlation_source,
    fitted_tfs,
    given_graph,
    read_weights,
)
from grnscape._methods.ggeraphf.inputs import genes_in_var, read_counts, with_graph
from grnscape._methods.ggeraphf.model import Model
from grnscape._methods.ggeraphf.outputs import write_factors
from grnscape._methods.ggeraphf.pipeline import Settings, fit, peak_bytes
from grnscape._methods.ggeraphf.sampling import Schedule
from grnscape._results.slots import GgeraphfSlots, require_free_key

MOST_FACTORS = 100


def ggeraphf(
    data: Data,
    n_factors: int | None = None,
    *,
    graph: GraphInput = "auto",
    genes: Selection | None = None,
    tfs: Selection | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    gene_symbols: str | None = None,
    batch_key: str | None = None,
    preset: Literal["default", "published"] = "default",
    inference: Literal["variational", "gibbs", "nuts"] = "variational",
    graph_weight: float | None = None,
    fractional: bool = False,
    n_starts: int = 6,
    n_chains: int = 4,
    n_warmup: int = 100,
    n_draws: int = 400,
    thin: int = 1,
    key_added: str = "ggeraphf",
    rna_mod: str = "rna",
    n_jobs: int | None = None,
    rng: int | np.random.Generator = 0,
    copy: bool = False,
) -> Data | None:
    """Factorise counts into cell factors and gene modules, guided by a gene graph, and refine that graph.

    The model is GGeraPHF (Zhang, Hoffer-Hawlik, Izar and Azizi, 2023): hierarchical Poisson factorisation of the
    counts, joined to a stochastic block model of the graph.

    Parameters
    ----------
    data
        AnnData or MuData with raw counts.
    n_factors
        Number of factors and modules, from 2 to 100. None chooses it by held-out likelihood, up to 30.
    graph
        A ``varp`` key; an edge table with ``source``, ``target`` and optionally ``weight``, as a DataFrame or a file;
        a DataFrame of sources × targets labelled by gene; "auto", which joins each variable gene to its best
        correlated ones; or None for plain HPF. Direction and sign are dropped. Of unequal weights, the strongest are
        kept: up to 10 edges for each gene, and 10% of pairs.
    genes
        Genes to fit: names, a file of names, a mask or a boolean ``var`` column. By default all.
    tfs
        Transcription factors, given like `genes`. Pairs without one are not part of the graph. By default these are
        the TFs of the CeSpGRN fit that `graph` names, or the graph's sources if they are under half of its genes.
    layer
        Layer of counts to use instead of ``X``.
    use_raw
        Whether to read ``.raw`` instead of ``X``, for the genes that ``var`` has.
    gene_symbols
        A ``var`` column of symbols, where ``var_names`` are IDs. Arguments and results then name genes by symbol.
    batch_key
        An ``obs`` column. Each batch gets its own multiplier for each gene, so that its shift takes no factor.
    preset
        "published" is the model as printed, in which a gene's block does not depend on its own loadings.
    inference
        "variational" is fast and gives posterior means. "gibbs" also gives credible intervals. "nuts" is the paper's
        sampler, far slower, and needs the ``pyro`` extra.
    graph_weight
        How much the edges count towards a gene's module, from 0 to 1. By default 1, or 0.1 for the default preset's
        "auto" graph, which repeats what the counts say.
    fractional
        Accept counts that are not whole, as after correcting for ambient RNA. Variational inference only.
    n_starts
        Short runs, of which the best is completed.
    n_chains, n_warmup, n_draws, thin
        For the samplers: chains, draws discarded and kept in each, and sweeps for each draw.
    key_added
        Name of the result.
    rna_mod
        The RNA modality of a MuData.
    n_jobs
        Threads, by default one for each core. The result does not depend on it.
    rng
        Seed or generator.
    copy
        Whether to write into a copy of `data`, and return that.

    Returns
    -------
    With the default `key_added`, it writes:

    ``obsm["X_ggeraphf"]``, ``varm["ggeraphf"]``
        W and H. ``W @ H.T`` is the expected count, times ``varm["ggeraphf_batch_effects"]`` with `batch_key`.
    ``obsm["ggeraphf_scores"]``
        W normalised by each cell's budget. Rows sum to 1.
    ``var["ggeraphf_module"]``, ``varm["ggeraphf_specificity"]``
        Each gene's block, where block k is factor k, and how specific it is to each factor.
    ``varp["ggeraphf"]``, ``varp["ggeraphf_input"]``
        With a graph: the refined edge probabilities, and the 0/1 graph that was fitted.
    ``obsm`` and ``varm`` ``["ggeraphf_interval"]``, ``["ggeraphf_draws"]``
        With a sampler: 95% credible intervals of W and H, and up to 200 draws, along the last axis.
    ``uns["ggeraphf"]``, ``obs["ggeraphf_fit"]``
        ``eta``, ``rho``, ``memberships``, ``trace``, ``rhat``, ``ess``, the settings, and the fit's fingerprint.

    Examples
    --------
    >>> import grnscape as gs
    >>> adata = gs.datasets.simulate_regulons(300, 60, 3)
    >>> gs.tl.ggeraphf(adata, 3, graph="input_grn")
    >>> adata.obsm["ggeraphf_scores"].shape
    (300, 3)
    """
    data, rna = writable(data, rna_mod, copy)
    slots, generator = GgeraphfSlots(key_added), np.random.default_rng(rng)
    require_free_key(rna, slots, "ggeraphf")
    assay = Assay(rna, layer, use_raw=use_raw, gene_symbols=gene_symbols)
    assay.report()
    require_choice("preset", preset, ("default", "published"))
    schedule = Schedule(n_chains, n_warmup, n_draws, thin)
    settings = Settings(n_factors, preset == "published", inference, graph_weight, n_starts, schedule)
    chosen = genes_in_var(assay, None if genes is None else assay.select(genes, "genes"))
    _check_settings(settings, (rna.n_obs, int(chosen.sum())), fractional=fractional)
    is_tf = None if tfs is None else assay.select(tfs, "tfs", partial=True)
    if is_tf is not None and not is_tf[chosen].any():
        raise ValueError("None of `tfs` is fitted. Name them in `genes` too.")
    named = with_graph(assay, graph)
    workers, batches, weights = count_workers(n_jobs), read_batches(data, rna, batch_key), read_weights(named, graph)
    if len(batches.categories) > max(rna.n_obs / 2, 1):
        raise ValueError(f"obs[{batch_key!r}] gives most cells their own batch. `batch_key` names groups of cells.")

    counts = read_counts(assay, chosen, fractional=fractional)
    if weights is None:
        source = None if graph is None else correlation_source(counts, is_tf)
    else:
        source = given_graph(weights, counts.genes, fitted_tfs(named, graph, weights) if tfs is None else is_tf)
    result = fit(Model(counts.matrix, batches.codes[counts.cells]), source, settings, workers, generator)

    params = {"preset": preset, "inference": inference, **assay.params, "batch_key": batch_key, "n_starts": n_starts}
    params |= {"n_factors": result.state.weights.shape[1], "fractional": fractional, **vars(schedule)}
    params |= {"graph": graph if graph is None or isinstance(graph, str) else "table"}
    notes = {"params": {name: value for name, value in params.items() if value is not None}}
    write_factors(rna, slots, result, counts, notes | {"batches": batches.categories.to_numpy(object)})
    return data if copy else None


def _check_settings(settings: Settings, shape: tuple[int, int], *, fractional: bool) -> None:
    require_choice("inference", settings.inference, ("variational", "gibbs", "nuts"))
    n_factors, weight = 2 if settings.n_factors is None else settings.n_factors, settings.graph_weight
    numbers = {"n_factors": n_factors, "n_starts": settings.n_starts, **vars(settings.schedule)}
    least = {"n_factors": 2, "n_starts": 1, "n_chains": 2, "n_warmup": 0, "n_draws": 4, "thin": 1}
    for name, value in numbers.items():
        if not isinstance(value, Integral):
            raise TypeError(f"`{name}` must be a whole number, not {value!r}.")
        if value < least[name]:
            raise ValueError(f"`{name}` must be at least {least[name]}, not {value}.")
    if n_factors > min(*shape, MOST_FACTORS):
        raise ValueError(
            f"{n_factors} factors are too many for {shape[0]:,} cells × {shape[1]:,} genes. `n_factors` can exceed "
            f"neither of those, nor {MOST_FACTORS}."
        )
    if weight is not None and not (isinstance(weight, Real) and 0 <= weight <= 1):
        raise ValueError(f"`graph_weight` must be from 0 to 1, not {weight!r}.")
    if fractional and settings.inference != "variational":
        raise ValueError("The samplers need whole counts. With `fractional=True`, use `inference='variational'`.")
    if settings.inference == "nuts":
        require_extra("pyro", "pyro")
    job = f"Fitting {shape[0]:,} cells × {shape[1]:,} genes by {settings.inference} inference"
    require_memory(peak_bytes(shape, settings), job, "Lower `n_factors`, fit fewer `genes`, or use 'variational'.")
