"""What is known of each pair of genes before expression is seen (section 2.3 of the paper)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from grnscape._math.tuning import FULL_COVER, FULL_REACH, FULL_RELIEF, FULL_TRUST


@dataclass(frozen=True)
class Prior:
    """Knowledge shared by all cells, over the fitted genes."""

    n_genes: int
    is_tf: np.ndarray | None = None
    """Pairs without a TF are never reported."""
    links: sparse.coo_array | None = None
    """(TF · n_genes + target) × peaks: the peaks through which a TF may act. An edge table is one ever-open peak."""
    unknown: np.ndarray | bool = False
    """Genes × genes: the pairs that `links` could not have named, for want of a TSS or a motif."""

    @property
    def n_links(self) -> int:
        """The number of paths from a TF to a gene, which tells a refit whether it has the same prior."""
        return 0 if self.links is None else int(self.links.nnz)

    @cached_property
    def with_tf(self) -> np.ndarray:
        """Genes × genes: the pairs that may be reported."""
        return np.ones((self.n_genes,) * 2, bool) if self.is_tf is None else self.is_tf | self.is_tf[:, None]

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The two genes of each pair that may be reported."""
        first, second = np.triu(self.with_tf, 1).nonzero()
        return first, second

    def ends(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the two genes of some of the `pairs`."""
        return self.pairs[0][edges], self.pairs[1][edges]

    @cached_property
    def informed(self) -> np.ndarray:
        """Genes × genes: the pairs that links speak for or against."""
        return self.with_tf & ~(self.unknown | np.eye(self.n_genes, dtype=bool)) & (self.links is not None)

    @cached_property
    def regulates(self) -> np.ndarray:
        """Genes × genes: whether the row's gene acts on the column's, by a link or else by being the pair's TF."""
        linked = np.zeros((self.n_genes,) * 2, bool)
        if self.links is not None:
            linked.ravel()[self.links.row] = True
        return linked if self.is_tf is None else np.where(linked | linked.T, linked, self.is_tf[:, None])

    @cached_property
    def edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `pairs` as source, target and directed."""
        return oriented(*self.pairs, self.regulates)

    def support(self, openness: np.ndarray) -> np.ndarray:
        """Return genes × genes, from 0 to 1: how far a pair's peaks are open, given each peak's `openness`.

        A pair that is unknown is not held against, so it has full support.
        """
        if self.links is None:
            return self.with_tf.astype(np.float32)
        directed = (self.links @ openness).reshape(self.n_genes, self.n_genes)
        return np.where(self.informed, np.minimum(np.maximum(directed, directed.T), 1, dtype=np.float32), self.with_tf)

    def support_of(self, first: np.ndarray, second: np.ndarray, openness: np.ndarray) -> np.ndarray:
        """Return anchors × pairs: the `support` of some pairs, given anchors × peaks `openness`."""
        if self.links is None:
            return np.ones((1, len(first)), np.float32)
        links = self.links.tocsr()
        both_ways = (
            links[one * self.n_genes + other] @ openness.T for one, other in [(first, second), (second, first)]
        )
        return np.where(self.informed[first, second], np.minimum(np.maximum(*both_ways), 1).T, 1).astype(np.float32)

    def ridge(self, support: np.ndarray, beta: float | None) -> np.ndarray:
        """Return genes × genes: the ridge weights β·M of Eq. 5."""
        ridge = (beta or 0) * (1 - support)
        np.fill_diagonal(ridge, 0)
        return ridge

    def trust(self, support: np.ndarray, strength: np.ndarray) -> float:
        """Trust links as far as RNA, without knowing them, found its `strength` among the pairs that they support."""
        if not self.informed.any():
            return 0.0
        reach = (support * self.informed).any(axis=1).sum() / self.informed.any(axis=1).sum()
        support, strength = support[self.informed], strength[self.informed]
        inside, outside = (np.average(strength, weights=share + 1e-9) + 1e-9 for share in (support, 1 - support))
        # A few right edges say nothing against the rest. Links to nearly all genes do, even where noise hides them.
        cover = 1 if reach > FULL_REACH else min(np.average(support, weights=strength**2 + 1e-18) / FULL_COVER, 1)
        return float(np.clip(np.log(inside / outside) / np.log(FULL_TRUST), 0, 1) * cover)

    def relief(self, support: np.ndarray, trust: float) -> np.ndarray:
        """Return genes × genes factors that move penalty from supported pairs to the rest, and keep its mean."""
        tilt = np.float32(FULL_RELIEF**trust) ** support
        return np.where(self.informed, tilt / tilt[self.informed].mean(), 1) if trust else np.ones_like(support)

    def reordered(self, genes: np.ndarray) -> Self:
        """Return the same knowledge with the genes in another order."""
        links, grid = self.links, np.ix_(genes, genes)
        if links is not None:
            source, target = np.argsort(genes)[np.array(np.divmod(links.row, self.n_genes))]
            links = sparse.coo_array((links.data, (source * self.n_genes + target, links.col)), shape=links.shape)
        is_tf = None if self.is_tf is None else self.is_tf[genes]
        return type(self)(self.n_genes, is_tf, links, np.broadcast_to(self.unknown, (self.n_genes,) * 2)[grid])


def oriented(one: np.ndarray, other: np.ndarray, regulates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the source, target and directed of pairs. One is directed if `regulates` allows one way only."""
    forward, backward = regulates[one, other], regulates[other, one]
    source, target = np.where(backward & ~forward, [other, one], [one, other]).astype(np.int32)
    return source, target, forward != backward
