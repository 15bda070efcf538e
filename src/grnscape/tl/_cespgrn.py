"""``tl.cespgrn``."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal

import numpy as np

from grnscape._core.blas import one_blas_thread
from grnscape._core.checks import require_choice
from grnscape._core.logs import logger
from grnscape._input.assay import Assay
from grnscape._input.modality import Data, writable
from grnscape._input.names import Selection
from grnscape._input.space import choose_kernel
from grnscape._math.solvers.backend import Backend
from grnscape._methods.cespgrn.inputs import Sources, read_problem
from grnscape._methods.cespgrn.outputs import write_networks
from grnscape._methods.cespgrn.pipeline import fit
from grnscape._methods.cespgrn.prior_inputs import PriorSource
from grnscape._methods.cespgrn.settings import PRESETS
from grnscape._results.slots import CespgrnSlots, require_free_key


@one_blas_thread()
def cespgrn(
    data: Data,
    *,
    genes: Selection | None = None,
    tfs: Selection | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    gene_symbols: str | None = None,
    counts: bool | None = None,
    kernel: Literal["auto", "expression", "spatial"] = "auto",
    use_rep: str | None = None,
    spatial_key: str = "spatial",
    library_key: str | None = None,
    batch_key: str | None = None,
    prior: PriorSource = "auto",
    preset: Literal["default", "published"] = "default",
    prior_mode: Literal["soft", "hard"] | None = None,
    sample_sizes: float | Sequence[float] | None = None,
    bandwidths: float | Sequence[float] | None = None,
    penalties: float | Sequence[float] | None = None,
    beta: float | None = None,
    n_neighbors: int | None = None,
    zeros: Literal["tie", "skip", "discount"] | None = None,
    n_anchors: int | None = None,
    solver: Literal["auto", "descent", "admm"] = "auto",
    device: str | None = None,
    client: Any = None,
    key_added: str = "cespgrn",
    rna_mod: str = "rna",
    atac_mod: str = "atac",
    n_jobs: int | None = None,
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> Data | None:
    """Infer a gene regulatory network for every cell, by CeSpGRN.

    An edge's weight is a partial correlation: how two genes vary together within a cell state, given the other genes.
    Each edge follows the cells around it, in expression or in space, as closely as its own evidence allows, and fades
    where its genes are not expressed.

    Parameters
    ----------
    data
        AnnData, SpatialData, or MuData with RNA and perhaps linked ATAC. Peaks and antibodies among the genes are left
        out.
    genes
        The genes to fit: names, a file of names, a mask, or a boolean column of ``var``. By default, all of a panel of
        up to 500; of a larger one, the 500 most variable and the expressed `tfs`.
    tfs
        The transcription factors, in the same forms. Pairs without a TF are never reported. By default, those of
        the links that `prior` uses, or else none.
    layer
        The layer to use instead of ``X``: counts, log-normalised or scaled values.
    use_raw
        Whether to read ``.raw`` instead of ``X``, with all of its genes.
    gene_symbols
        A ``var`` column of symbols, where ``var_names`` are IDs. Arguments and results then name genes by symbol.
    counts
        Whether the values are counts, which are normalised by depth over all genes. By default, whole numbers are, and
        so are values too large to be logarithms. Pass True for fractional counts, as after ambient-RNA correction,
        and False to rank the values just as they are. Otherwise denoised or regressed values are refused.
    kernel
        Whether cells borrow from those alike in expression or near in space. "auto" takes space if there are
        positions and no `use_rep`.
    use_rep
        An ``obsm`` entry to measure expression distance in, instead of principal components.
    spatial_key
        The positions in ``obsm``, in two or three dimensions.
    library_key
        An ``obs`` column of slides. Each is fitted alone.
    batch_key
        An ``obs`` column of batches. Cells are ranked within their batch, so that a shift makes no edge.
    prior
        "auto" uses a MuData's ATAC through the links of :func:`~grnscape.pp.link_peaks` and
        :func:`~grnscape.pp.link_motifs`. A table or file with ``source`` and ``target`` names the likely edges of all
        cells. None uses `tfs` alone.
    preset
        "default", or "published" for what the authors' program computes. Each setting below overrides its preset.
    prior_mode
        "soft" lets strong evidence from RNA overrule the prior. "hard", as published, reports no pair outside it.
    sample_sizes
        Kernel widths as effective numbers of cells. The default runs from all cells down to a few dozen, and each edge
        takes the widths that suit it.
    bandwidths
        Kernel widths as the published program's σ instead. Published: 0.01, 0.1, 1 and 10.
    penalties
        The ℓ1 weights λ of a plain lasso, in the unit of ``uns[key]["members"]["penalty"]``. The default sets one for
        each pair from its standard error. Published: 0.01, 0.05, 0.1 and 0.5.
    beta
        The ridge β on pairs outside the prior. The default has none. Published: 0.5.
    n_neighbors
        Use the published estimator, with its `penalties` and `beta`: Kendall's τ among this many neighbours, and a
        graphical lasso at every anchor. It gives no q-values. Published: 100.
    zeros
        "tie" ranks zeros as the lowest value. "skip", as published, and "discount", as printed in the paper, leave
        them out of Kendall's τ, and so imply `n_neighbors`.
    n_anchors
        At about how many places to hold a network; each cell mixes its four nearest. The default is up to 600, and
        "published" solves every cell.
    solver
        "descent" is coordinate descent on the CPU. "admm" is the paper's algorithm, batched in torch, and needs the
        ``torch`` extra. "auto" takes ADMM on a GPU only.
    device
        A torch device, such as "cuda", for the steps of the network's fit and, as published, Kendall's τ and the
        smoothing.
    client
        A ``dask.distributed.Client`` on which to solve the anchors one by one, as published. It needs the ``dask``
        extra.
    key_added
        The name of the result.
    rna_mod, atac_mod
        The modalities of a MuData. `rna_mod` also names a SpatialData's table, if it has several.
    n_jobs
        Number of threads; all cores by default. It does not change the result.
    rng
        Seed or generator.
    copy
        Whether to write into a copy of `data`, and return that.

    Returns
    -------
    With `key_added` as ``key``, it writes into the RNA:

    ``uns[key]``, ``obsm[key]``
        The edges, their weights at the anchors and each cell's mix. Read them with :func:`grnscape.get.network`,
        :func:`grnscape.get.edges` and :func:`grnscape.get.tensor`.
    ``obsm["X_key"]``
        An embedding of each cell's network, for ``scanpy.pp.neighbors(use="obsm.X_key")``.
    ``varp[key]``
        The mean network.
    ``obs["key_converged"]``, ``obs["key_ess"]``, ``obs["key_population"]``, ``obs["key_fit"]``
        Whether the cell's solves converged, its effective sample size, the cells that it could borrow from, and a
        fingerprint of the fit.

    Examples
    --------
    >>> import grnscape as gs
    >>> adata = gs.datasets.simulate_rewiring(500, 20, n_background=100)
    >>> gs.tl.cespgrn(adata, genes="in_network", tfs="is_tf")
    >>> gs.get.tensor(adata).shape
    (500, 20, 20)
    """
    data, rna = writable(data, rna_mod, copy)
    slots = CespgrnSlots(key_added)
    require_free_key(rna, slots, "cespgrn")
    require_choice("preset", preset, PRESETS)
    settings = PRESETS[preset].override(
        prior_mode=prior_mode,
        sample_sizes=sample_sizes,
        bandwidths=bandwidths,
        penalties=penalties,
        beta=beta,
        n_neighbors=n_neighbors,
        zeros=zeros,
        n_anchors=n_anchors,
    )
    backend = Backend.choose(solver, device, client, n_jobs)
    space = choose_kernel(data, rna, kernel, use_rep, spatial_key)
    sources = Sources(counts, space, use_rep, spatial_key, library_key, batch_key, atac_mod)
    if space == "spatial":
        logger.info("Using the spatial kernel, on obsm[%r]. `kernel='expression'` leaves positions out.", spatial_key)
    else:
        logger.info("Using the expression kernel, on %s.", f"obsm[{use_rep!r}]" if use_rep else "principal components")
    seed = int(np.random.default_rng(rng).integers(2**31))
    assay = Assay(rna, layer, use_raw=use_raw, gene_symbols=gene_symbols)
    assay.report()
    problem = read_problem(data, assay, sources, settings, genes=genes, tfs=tfs, prior=prior, n_jobs=n_jobs)

    result = fit(problem.cells, problem.slides, problem.prior, settings, seed=seed, backend=backend)

    if not result.converged.all():
        logger.warning(
            "The solver did not converge for %d cells: see obs[%r].", sum(~result.converged), slots.converged
        )
    params = asdict(sources) | asdict(settings) | {"prior": problem.prior_source, "values": problem.kind, "seed": seed}
    params |= {"solver": solver, "device": None if device is None else str(device)}
    write_networks(assay, slots, result, problem.genes, problem.prior, assay.params | params)
    return data if copy else None
