"""Storing each gene's edges per cell, and summarising them over the cells that the data has now."""

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._data.design import read_labels
from grnscape._data.findings import choose_groups, finding, stored_finding
from grnscape._data.modality import Data, same_label, store
from grnscape._data.networks import Networks
from grnscape._data.slots import FindingSlots
from grnscape._runtime import require_choice

MEASURES = ("strength", "n_targets")
RANKINGS = ("mean", "variance")


def write_hubs(adata: AnnData, name: str, key: str, params: dict, strength: np.ndarray, counts: np.ndarray) -> None:
    """Fill the slots of ``tl.hubs``."""
    slots, result = FindingSlots(key), finding(adata, "hubs", key, params)
    result["run"] = f"{result['fit']['fingerprint']}, threshold {params['threshold']}, sure only {params['sure_only']}"
    matrices = {slots.strength: strength, slots.n_targets: counts}
    store(adata, obs={slots.hubs_run: same_label(adata, result["run"])}, obsm=matrices, uns={name: result})


class Hubs:
    """The result of ``tl.hubs``."""

    def __init__(self, data: Data, rna: AnnData, key: str) -> None:
        result = stored_finding(rna, key, "hubs", same_cells=False)
        self.data, self.rna, self._slots = data, rna, FindingSlots(result["fit"]["key"])
        self.params, self.networks = result["params"], Networks(rna, self._slots.key)
        self._run = result.get("run")  # which grnscape 0.1.0 did not store

    def values(self, measure: str) -> np.ndarray:
        """Return cells × fitted genes."""
        require_choice("measure", measure, MEASURES)
        if (name := getattr(self._slots, measure)) not in self.rna.obsm:
            raise KeyError(f"obsm[{name!r}] is gone. Run `tl.hubs` again.")
        if np.any(self.rna.obs.get(self._slots.hubs_run) != self._run):
            raise ValueError(
                f"obs[{self._slots.hubs_run!r}] does not show one run of `tl.hubs` for all cells, as after "
                "concatenating parts with different thresholds. Run `tl.hubs` again."
            )
        return np.asarray(self.rna.obsm[name])

    def groups(self, only: object = None) -> dict[str, np.ndarray]:
        """Return the rows of each group, or of `only` one. Without groups, all cells are the group ""."""
        labels = read_labels(self.data, self.rna, self.params.get("groupby"))
        if labels.isna().all():
            raise ValueError(f"obs[{self.params['groupby']!r}] gives none of these cells a group. Run `tl.hubs` again.")
        names = choose_groups(labels.categories.tolist(), only)
        return {name: np.flatnonzero(labels == name) for name in names}

    def ranked(self, measure: str, by: str, only: object = None) -> dict[str, pd.DataFrame]:
        """Return each group's genes with their ``mean`` and ``variance``, highest `by` first."""
        require_choice("by", by, RANKINGS)
        values, tables = self.values(measure), {}
        for name, rows in self.groups(only).items():
            part = values[rows]
            moments = {"mean": part.mean(axis=0, dtype=np.float64), "variance": part.var(axis=0, dtype=np.float64)}
            table = pd.DataFrame({"gene": self.networks.genes, **moments, "is_tf": self.networks.is_tf})
            tables[name] = table.sort_values([by, "gene"], ascending=[False, True])
        return tables
