"""Reading the regulons and activities of ``tl.regulons``."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._input.names import match_names
from grnscape._results.slots import Slots, stored_result


class Regulons:
    """The stored result, for the cells that the data has now."""

    def __init__(self, adata: AnnData, key: str) -> None:
        self.adata, self.slots = adata, Slots(key)
        self.result = stored_result(adata, self.slots, "regulons")
        self.genes = pd.Index(self.result["genes"], dtype=object)
        self.tfs = self.genes[self.result["is_tf"]]

    @property
    def activities(self) -> np.ndarray:
        """Cells × TFs."""
        if not self.adata.n_obs:
            raise ValueError("The data has no cells.")
        name = self.slots.embedding
        if name not in self.adata.obsm or self.adata.obsm[name].shape[1] != len(self.tfs):
            raise ValueError(f"obsm[{name!r}] is gone or was cut, as by concatenating. Run `tl.regulons` again.")
        return np.asarray(self.adata.obsm[name])

    def choose(self, tfs: str | Iterable[str]) -> pd.DataFrame:
        """Return cells × the activities of some TFs."""
        names = list(dict.fromkeys([tfs] if isinstance(tfs, str) else tfs))
        match_names(names, pd.DataFrame(index=self.tfs), "tfs", partial=False, owner="fit")
        return pd.DataFrame(self.activities[:, self.tfs.get_indexer(names)], columns=names)


def regulon_table(result: dict) -> pd.DataFrame:
    """Return ``source``, ``target`` and ``weight``, by TF and then strongest first."""
    edges, genes = result["regulons"].tocoo(), pd.Index(result["genes"], dtype=object)
    table = pd.DataFrame(
        {"source": genes[result["is_tf"]][edges.row], "target": genes[edges.col], "weight": edges.data}
    )
    return table.iloc[np.lexsort([-np.abs(edges.data), table["source"]])].reset_index(drop=True)
