"""Storing a forecast as its effects alone, and multiplying it out again while the expression is the same."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._input.modality import Data
from grnscape._methods.perturbation.forecast import Forecast
from grnscape._methods.perturbation.inputs import read_values
from grnscape._results.findings import read_finding_table, stored_finding
from grnscape._results.networks import Networks


class Stored(NamedTuple):
    """A forecast, with the names that it has lost as arrays."""

    forecast: Forecast
    var: pd.DataFrame
    """For each gene, ``is_tf`` and ``is_perturbed``."""

    @property
    def title(self) -> str:
        """What was done."""
        return describe(self.var.index[self.forecast.sources], self.forecast.multiples)


def describe(tfs: Iterable[str], levels: Iterable[float]) -> str:
    """Return words such as "Gata1 off, Spi1 × 2"."""
    return ", ".join(f"{tf} × {level:g}" if level else f"{tf} off" for tf, level in zip(tfs, levels, strict=True))


def gene_table(rna: AnnData, networks: Networks, values: sparse.csr_array) -> pd.DataFrame:
    """Return the genes, with what will show whether their expression has changed."""
    return pd.DataFrame({"gene": networks.genes, "is_tf": networks.is_tf, "checksum": _checksums(rna, values)})


def score_table(groups: list[str], names: pd.Index, shifts: np.ndarray, *, raised: bool) -> pd.DataFrame:
    """Return `names` × `groups` as rows. First in each group come the TFs that lead toward it."""
    tables = (
        pd.DataFrame({"group": group, "tf": names, "score": column}).sort_values(
            ["score", "tf"], ascending=[not raised, True]
        )
        for group, column in zip(groups, shifts.T, strict=True)
    )
    return pd.concat(tables)


def stored_forecast(data: Data, rna: AnnData, key: str) -> Stored:
    """Return the forecast of some TFs, refusing one whose fit, cells or expression are no longer the data's."""
    result = stored_finding(data, rna, key, "perturb")
    if "effects" not in result:
        raise ValueError(
            "This result is a screen, which keeps only scores. Read them with `get.perturbation_scores`, or name a TF, "
            "as in `tl.perturb(data, {'Gata1': 0})`."
        )
    networks, levels = Networks(rna, result["fit"]["key"]), read_finding_table(result, "levels").set_index("tf")
    var = read_finding_table(result, "genes").set_index("gene").rename_axis(None)
    var["is_perturbed"] = var.index.isin(levels.index)
    assay = networks.assay(rna, result["params"].get("layer"))
    if not var.index.isin(assay.names).all():
        raise KeyError("Some genes have left the data since `tl.perturb`. Run it again.")
    values = read_values(assay, var.index)
    if not np.allclose(_checksums(rna, values), var.pop("checksum"), rtol=1e-5):
        raise ValueError(f"{assay.label} was changed after `tl.perturb`. Run it again.")
    sources, multiples = var.index.get_indexer(levels.index), levels["level"].to_numpy()
    return Stored(Forecast(values, networks.field.mixing, sources, multiples, result["effects"]), var)


def _checksums(rna: AnnData, values: sparse.csr_array) -> np.ndarray:
    """Sum each gene with a weight from each cell's name. Unlike a hash, this survives normalising the counts."""
    return pd.util.hash_array(rna.obs_names.to_numpy(dtype=object)) / 2.0**64 @ values
