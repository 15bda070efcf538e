"""The forecasts of ``tl.perturb``."""

import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._input.modality import Data, modality, with_cells_of
from grnscape._methods.perturbation.outputs import stored_forecast
from grnscape._results.findings import read_finding_table, stored_finding


def perturbation(data: Data, *, key: str = "regulons", rna_mod: str = "rna") -> AnnData:
    """Return the forecast change in log expression as an AnnData of cells × genes, which scanpy can draw.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.perturb` of named TFs.
    key
        The `key_added` of the network, or of the forecast.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    The change of the network's genes in a sparse ``X``; ``is_tf`` and ``is_perturbed`` in ``var``; and copies of
    the cells' ``obs``, maps, colours and images. Logarithms change on their own scale, and counts on that of
    scanpy's ``normalize_total`` and ``log1p``.
    """
    forecast, var = stored_forecast(data, rna := modality(data, rna_mod), key)
    return with_cells_of(data, rna, sparse.csr_matrix(forecast.change()), var, slice(None))


def perturbation_scores(
    data: Data, *, group: object = None, key: str = "regulons", rna_mod: str = "rna"
) -> pd.DataFrame:
    """Return how far a perturbation, or each TF of a screen, shifts the cells toward each group or along pseudotime.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.perturb` with `groupby` or `along`.
    group
        One group or branch. All by default.
    key
        The `key_added` of the network, or of the forecast.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    ``group``, ``tf`` and ``score``: the share of the way from the other cells to the group, or from the start of
    pseudotime to its end, that the cells move. A negative score leads away or back. Within a group, the TFs that
    promote it come first: the lowest scores if TFs were lowered, and the highest if they were raised.
    """
    result = stored_finding(data, modality(data, rna_mod), key, "perturb")
    if "scores" not in result:
        raise ValueError("No shift was scored. Run `tl.perturb` with `groupby` or `along`.")
    return read_finding_table(result, "scores", group)
