"""``tl.drivers``."""

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._input.design import read_codes
from grnscape._input.modality import Data, annotated, writable
from grnscape._input.space import read_positions
from grnscape._methods.regulons import drivers as rank
from grnscape._methods.regulons.driver_inputs import read_contrasts, read_factors, require_within_batches
from grnscape._results.factors import FactorChoice
from grnscape._results.findings import finding_key, write_finding
from grnscape._results.regulons import Regulons


def drivers(
    data: Data,
    groupby: str | None = None,
    *,
    along: str | None = None,
    factors: FactorChoice = None,
    sample_key: str | None = None,
    spatial_key: str = "spatial",
    library_key: str | None = None,
    key: str = "regulons",
    key_added: str | None = None,
    rna_mod: str = "rna",
    copy: bool = False,
) -> Data | None:
    """Rank the TFs that drive each group of cells, a pseudotime, a pattern in space, or each GGeraPHF factor.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.regulons`.
    groupby
        An ``obs`` column. Each of its groups is compared with the rest or, with `along`, is a branch of its own.
    along
        An ``obs`` column of numbers or ordered categories, or "spatial".
    factors
        Instead, the key of a fit of :func:`~grnscape.tl.ggeraphf`, such as "ggeraphf", or some of that fit's factors.
    sample_key
        An ``obs`` column of donors or replicates, which become the unit of a test. Without it, TFs are only ranked.
    spatial_key, library_key
        In space: the positions in ``obsm``, and an ``obs`` column of slides.
    key
        The `key_added` of the regulons.
    key_added
        Where to store the result in ``uns``, by default ``f"{key}_drivers"``.
    rna_mod
        The RNA modality of a MuData.
    copy
        Whether to write into a copy of `data`, and return that.

    Returns
    -------
    Writes the table ``tfs`` to ``uns[key_added]``. Read it with :func:`~grnscape.get.drivers`.
    """
    data, rna = writable(data, rna_mod, copy)
    fitted, name = Regulons(rna, key), finding_key(rna, "drivers", key, key_added)
    if (factors is None) == (groupby is None and along is None):
        raise ValueError("Give `groupby`, `along` or both, or else `factors` alone.")
    contrasts, params = (
        (read_contrasts(data, rna, groupby, along), {}) if factors is None else read_factors(rna, factors)
    )
    samples = None if sample_key is None else read_codes(data, rna, sample_key)

    if along == "spatial":
        place = read_positions(data, rna, spatial_key, library_key), read_codes(data, rna, library_key)
        found = {
            group: rank.in_space(fitted.activities, rows, *place, samples) for group, (rows, _) in contrasts.items()
        }
    else:
        varied = {group: contrast for group, contrast in contrasts.items() if np.ptp(contrast[1]) > 0}
        if (batch_key := fitted.result["params"].get("batch_key")) in (*rna.obs, *annotated(data, rna).obs):
            require_within_batches(varied, read_codes(data, rna, batch_key), batch_key)
        found = {group: rank.along(fitted.activities, *contrast, samples) for group, contrast in varied.items()}

    tables = [_table(group or str(along), fitted.tfs, ranking) for group, ranking in found.items() if ranking]
    need = "cells that differ" + (f", and replicates of them in obs[{sample_key!r}]" if sample_key else "")
    if not tables:
        raise ValueError(f"There is nothing to compare: a ranking needs {need}.")
    if left_out := [group for group in contrasts if not found.get(group)]:
        logger.warning("Left out %s: a ranking needs %s.", show(left_out), need)
    params |= {"groupby": groupby, "along": along, "sample_key": sample_key}
    write_finding(data, rna, name, "drivers", key, params, tfs=pd.concat(tables))
    return data if copy else None


def _table(group: str, tfs: pd.Index, ranking: rank.Ranking) -> pd.DataFrame:
    table = pd.DataFrame({"group": group, "tf": tfs, "score": ranking.score, "pvalue": np.nan, "qvalue": np.nan})
    if ranking.pvalue is not None:
        table["pvalue"] = np.nan_to_num(ranking.pvalue, nan=1)
        table["qvalue"] = false_discovery_control(table["pvalue"])
    return table.sort_values(["score", "tf"], ascending=[False, True])
