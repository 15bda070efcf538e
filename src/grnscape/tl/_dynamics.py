"""``tl.dynamics``."""

import numpy as np

from grnscape._core.blas import one_blas_thread
from grnscape._core.logs import logger
from grnscape._input.assay import Assay
from grnscape._input.modality import Data, writable
from grnscape._input.names import Selection
from grnscape._methods.dynamics.inputs import read_problem
from grnscape._methods.dynamics.outputs import write_networks
from grnscape._methods.dynamics.pipeline import fit
from grnscape._results.slots import Slots, require_free_key


@one_blas_thread()
def dynamics(
    data: Data,
    *,
    along: str | None = None,
    branch_key: str | None = None,
    genes: Selection | None = None,
    tfs: Selection | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    gene_symbols: str | None = None,
    counts: bool | None = None,
    key_added: str = "dynamics",
    rna_mod: str = "rna",
    n_jobs: int | None = None,
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> Data | None:
    """Infer a directed, signed network for every cell, from a pseudotime, from unspliced RNA, or from both.

    An edge's weight is the effect of a TF, as it was a little earlier, on its target now, given the other TFs. It fades
    where either gene is not expressed. Between two TFs it has a direction only if one is seen to move first.

    Parameters
    ----------
    data
        AnnData or MuData. The layers ``spliced`` and ``unspliced`` are used if it has both.
    along
        An ``obs`` column of pseudotime or of ordered categories. It is needed unless the data has those layers. Cells
        where it is NaN or infinite get the networks of the cells that they resemble.
    branch_key
        An ``obs`` column of branches. A cell's past is then sought on its own branch, back to where that begins.
    genes
        The genes to fit: names, a file of names, a mask, or a boolean column of ``var``. By default, all of a panel of
        up to 500; of a larger one, the 500 most variable and the expressed `tfs`.
    tfs
        The genes that may be sources, in the same forms. By default, all.
    layer
        The layer to use instead of ``X``: counts, log-normalised or scaled values.
    use_raw
        Whether to read ``.raw`` instead of ``X``.
    gene_symbols
        A ``var`` column of symbols, where ``var_names`` are IDs. Arguments and results then name genes by symbol.
    counts
        Whether the values are counts, as in :func:`~grnscape.tl.cespgrn`. By default, that is read from the values.
    key_added
        The name of the result.
    rna_mod
        The RNA modality of a MuData.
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
        The edges, their weights at the anchors and each cell's mix. Pass ``key`` to :func:`grnscape.get.network`,
        :func:`grnscape.get.edges`, :func:`grnscape.get.tensor` and the plots of edges.
    ``obsm["X_key"]``
        An embedding of each cell's sure edges.
    ``varp[key]``
        The mean network, source × target. An undirected edge fills both sides.
    ``obs["key_fit"]``
        A fingerprint of the fit.

    Examples
    --------
    >>> import grnscape as gs
    >>> adata = gs.datasets.simulate_rewiring(500, 20, n_background=100)
    >>> gs.tl.dynamics(adata, along="pseudotime", genes="in_network", tfs="is_tf")
    >>> gs.get.tensor(adata, key="dynamics").shape
    (500, 20, 20)
    """
    data, rna = writable(data, rna_mod, copy)
    slots = Slots(key_added)
    require_free_key(rna, slots, "dynamics")
    assay = Assay(rna, layer, use_raw=use_raw, gene_symbols=gene_symbols)
    assay.report()
    problem = read_problem(data, assay, along=along, branch_key=branch_key, genes=genes, tfs=tfs, counts=counts)
    splicing, seed = problem.course.splicing is not None, int(np.random.default_rng(rng).integers(2**31))
    if splicing:
        logger.info("Using the layers 'spliced' and 'unspliced'.")

    field = fit(problem.course, np.flatnonzero(problem.is_tf | ~problem.is_tf.any()), seed=seed, n_jobs=n_jobs)

    params = {"along": along, "branch_key": branch_key, "counts": counts, "splicing": splicing, "seed": seed}
    write_networks(assay, slots, field, problem, assay.params | params)
    return data if copy else None
