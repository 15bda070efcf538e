"""Storing each gene's edges per cell, and summarising them over the cells that the data has now."""

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.checks import require_choice
from grnscape._input.design import read_labels
from grnscape._input.modality import Data, same_label, store
from grnscape._results.findings import choose_groups, finding, stored_finding
from grnscape._results.networks import Networks
from grnscape._results.slots import FindingSlots

MEASURES = ("strength", "n_targets")
RANKINGS = ("mean", "variance")


def write_hubs(
    data: Data, adata: AnnData, name: str, key: str, params: dict, strength: np.ndarray, counts: np.ndarray
) -> None:
    """Fill the slots of ``tl.hubs``. A network that all cells share has one row, which goes into ``uns``."""
    slots, result = _slots(name, key), finding(data, adata, "hubs", key, params)
    run = f"{result['fit']['fingerprint']}, threshold {params['threshold']}, sure only {params['sure_only']}"
    matrices: dict = {slots.strength: strength, slots.n_targets: counts}
    if len(strength) < adata.n_obs:
        result |= {
            "strength": strength[0],
            "n_targets": counts[0],
            "genes": Networks(adata, key).genes.to_numpy(object),
        }
        matrices = dict.fromkeys(matrices)
    store(adata, obs={slots.hubs_run: same_label(adata, run)}, obsm=matrices, uns={name: result})


def _slots(name: str, key: str) -> FindingSlots:
    return FindingSlots(key if name == FindingSlots(key).of("hubs") else name)


class Hubs:
    """The result of ``tl.hubs``."""

    def __init__(self, data: Data, rna: AnnData, key: str) -> None:
        self._result = result = stored_finding(data, rna, key, "hubs", same_cells=False)
        self.data, self.rna, self.params, self.key = data, rna, result["params"], result["fit"]["key"]
        self.networks = Networks(rna, self.key)
        self._slots = _slots(key, self.key) if rna.uns.get(key) is result else FindingSlots(key)

    def values(self, measure: str) -> np.ndarray:
        """Return cells × fitted genes."""
        require_choice("measure", measure, MEASURES)
        if measure in self._result:
            row = pd.Series(self._result[measure], self._result["genes"])[self.networks.genes].to_numpy()
            return np.broadcast_to(row, (self.rna.n_obs, len(row)))
        if (name := getattr(self._slots, measure)) not in self.rna.obsm:
            raise KeyError(f"obsm[{name!r}] is gone. Run `tl.hubs` again.")
        if self.rna.obs.filter([self._slots.hubs_run]).nunique(dropna=False).max() > 1:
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
            part = values[rows[:1] if measure in self._result else rows]
            moments = {"mean": part.mean(axis=0, dtype=np.float64), "variance": part.var(axis=0, dtype=np.float64)}
            table = pd.DataFrame({"gene": self.networks.genes, **moments, "is_tf": self.networks.is_tf})
            tables[name] = table.sort_values([by, "gene"], ascending=[False, True])
        return tables
