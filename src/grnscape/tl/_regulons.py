"""``tl.regulons``."""

from typing import Any

import numpy as np

from grnscape._core.memory import require_memory
from grnscape._core.tasks import count_workers
from grnscape._input.assay import Assay
from grnscape._input.design import read_codes
from grnscape._input.expression import Expression
from grnscape._input.modality import Data, writable
from grnscape._input.names import Selection
from grnscape._math.solvers.backend import Backend
from grnscape._methods.regulons.inputs import expressed, read_prior, read_tfs, standardise
from grnscape._methods.regulons.outputs import write_regulons
from grnscape._methods.regulons.pipeline import fit
from grnscape._methods.regulons.tuning import MIN_CELLS
from grnscape._results.priors import PriorSource
from grnscape._results.slots import Slots, require_free_key


def regulons(
    data: Data,
    *,
    tfs: Selection | None = None,
    prior: PriorSource = "auto",
    genes: Selection | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    gene_symbols: str | None = None,
    counts: bool | None = None,
    batch_key: str | None = None,
    device: str | None = None,
    client: Any = None,
    key_added: str = "regulons",
    rna_mod: str = "rna",
    atac_mod: str = "atac",
    n_jobs: int | None = None,
    copy: bool = False,
) -> Data | None:
    """Find what each TF controls across all cells and genes, and how active it is in each cell.

    The matrix is read a block of cells at a time, so it may be backed, or a dask array. Nothing is random.

    Parameters
    ----------
    data
        AnnData, or MuData with RNA and perhaps linked ATAC.
    tfs
        The transcription factors: names, a file of names, a mask, or a boolean column of ``var``. By default the
        sources of the `prior`. Those seen in 20 cells, or in 1% of them, are fitted.
    prior
        Known edges: a table or file with ``source``, ``target`` and perhaps a signed ``weight``, such as
        :func:`~grnscape.datasets.collectri`. "auto" uses a MuData's links, if it has ATAC. None uses RNA alone.
    genes
        The possible targets, given like `tfs`. By default all that are seen as often.
    layer
        The layer to use instead of ``X``: counts or log-normalised values.
    use_raw
        Whether to read ``.raw`` instead of ``X``.
    gene_symbols
        A ``var`` column of symbols, where ``var_names`` are IDs. Arguments and results then name genes by symbol.
    counts
        Whether the values are counts, as in :func:`cespgrn`. False takes them just as they are.
    batch_key
        An ``obs`` column of batches. A shift between them makes no edge, and is taken out of the activities.
    device
        A torch device, such as "cuda", for the products over cells. It needs the ``torch`` extra.
    client
        A ``dask.distributed.Client`` on which to compute the blocks. It needs the ``dask`` extra.
    key_added
        The name of the result.
    rna_mod, atac_mod
        The modalities of a MuData.
    n_jobs
        Number of threads; all cores by default. It does not change the result.
    copy
        Whether to write into a copy of `data`, and return that.

    Returns
    -------
    With `key_added` as ``key``, it writes into the RNA:

    ``uns[key]``, ``obs["key_fit"]``
        The edges, for :func:`grnscape.get.network` and :func:`grnscape.get.regulons`, and a fingerprint of the fit.
    ``obsm["X_key"]``
        The activities, cells × TFs, which :func:`grnscape.get.activity` names.

    Examples
    --------
    >>> import grnscape as gs
    >>> adata = gs.datasets.simulate_rewiring(500, 20, n_tfs=3, n_background=100)
    >>> gs.tl.regulons(adata, tfs="is_tf")
    >>> gs.get.activity(adata).shape
    (500, 3)
    """
    data, rna = writable(data, rna_mod, copy)
    require_free_key(rna, slots := Slots(key_added), "regulons")
    assay = Assay(rna, layer, use_raw=use_raw, gene_symbols=gene_symbols)
    assay.report()
    backend = Backend.choose("auto", device, client, n_jobs)
    batches = read_codes(data, rna, batch_key)
    if rna.n_obs < MIN_CELLS + 2 * batches.max(initial=0):
        raise ValueError(f"Regulons need {MIN_CELLS} cells, and two for each further batch. The data has {rna.n_obs}.")
    known = read_prior(data, assay, prior, atac_mod)
    is_tf = read_tfs(assay, tfs, known)
    wanted = np.ones_like(is_tf) if genes is None else assay.select(genes, "genes")

    expression = Expression(assay, counts=counts, undo_normalisation=True)
    expression.require_measured()
    if expression.has_negatives and counts is None:
        raise ValueError(f"{assay.label} was scaled, which hides each cell's depth. {assay.where_counts()}")
    standardised = standardise(expression, batches, backend)
    sources, targets = expressed(assay.names, standardised, is_tf, wanted)
    n_bytes = 4.0 * len(sources) * (rna.n_obs + (8 + 2 * count_workers(n_jobs)) * len(is_tf))
    require_memory(
        n_bytes, f"Scoring {len(sources):,} TFs in {rna.n_obs:,} cells", "Pass fewer `tfs`, or lower `n_jobs`."
    )

    result = fit(standardised, sources, targets, None if known is None else known[sources])

    params = {**assay.params, "batch_key": batch_key, "has_prior": known is not None, "values": expression.kind}
    write_regulons(rna, slots, result, assay.names, sources, targets, params)
    return data if copy else None
