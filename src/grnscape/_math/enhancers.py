"""Whether a peak opens in the cell states that express its gene, more than other peaks of like depth do."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import false_discovery_control, pearson3

from grnscape._core.blas import one_blas_thread
from grnscape._core.memory import blocks_of
from grnscape._math.cells import Cells, labels_of
from grnscape._math.embedding import denoised_states

# ``benchmarks/linking.py enhancers`` and ``benchmarks/cespgrn_prior.py --enhancers`` show what these earn.
SMALLEST_STATE = 15  # cells
MOST_STATES = 200
BACKGROUND = 2000  # peaks of like depth behind each test
UNSEEN = 0.25  # a link that correlation says nothing for weighs this much, where a sure one weighs 1 more

FEWEST_STATES = 4  # with fewer, nearly every correlation is near ±1
FEWEST_PEAKS = 10  # fewer give no spread and skew to test against


class Correlations(NamedTuple):
    """One of each for every link. A link that cannot be tested has a p-value of 1."""

    correlation: np.ndarray
    pvalue: np.ndarray
    qvalue: np.ndarray


def cell_states(cells: Cells) -> np.ndarray:
    """Return each cell's state, a small cluster by expression alone, whatever order the cells come in."""
    order, smallest = cells.canonical_order(), max(SMALLEST_STATE, len(cells) // MOST_STATES)
    with one_blas_thread():
        places = denoised_states(cells.take(order), np.random.default_rng(0), 1).overall.astype(np.float64)
        return labels_of(_divide(places, order, smallest))


def correlate(seen: np.ndarray, levels: np.ndarray, peaks: np.ndarray, genes: np.ndarray) -> Correlations:
    """Correlate and test the links from `peaks` to `genes`, which are columns of `seen` and of `levels`.

    `seen` is states × all peaks: the number of cells that show each. `levels` is states × genes: mean expression.
    A state counts by its ATAC depth. Peaks of equal depth are taken in the order given.
    """
    measured = seen.any(axis=1)
    seen, depth = seen[measured], seen[measured].sum(axis=1, dtype=np.float64)
    openness, expression = _profiles(seen / depth[:, None], depth), _profiles(levels[measured], depth)
    correlation = np.einsum("ls,ls->l", openness[peaks], expression[genes]).clip(-1, 1)

    order = np.argsort(seen.sum(axis=0), kind="stable")
    order = order[openness[order].any(axis=1)]
    linked = sparse.csc_array((np.ones(len(peaks), bool), (genes, peaks)), shape=(len(expression), len(openness)))
    pvalue, can_test = np.full(len(peaks), np.nan), expression[genes].any(axis=1) & (len(depth) >= FEWEST_STATES)
    with one_blas_thread():
        for alike in np.array_split(order, max(len(order) // BACKGROUND, 1)):
            links, own = np.flatnonzero(can_test & np.isin(peaks, alike)), linked[:, alike].tocsr()
            for part in blocks_of(len(links), len(alike)):
                rows = genes[links[part]]
                chance = expression[rows] @ openness[alike].T
                pvalue[links[part]] = _upper_tail(correlation[links[part]], chance, ~own[rows].toarray())

    qvalue, tested = np.ones(len(peaks)), np.isfinite(pvalue)
    qvalue[tested] = false_discovery_control(pvalue[tested])
    return Correlations(correlation, np.where(tested, pvalue, 1), qvalue)


def link_weights(qvalue: np.ndarray) -> np.ndarray:
    """Return weights up to 1. A link loses only as far as others stand out, so where none does, all keep 1.

    A q-value is a mean over a link and all surer ones, so the link's own chance to be false is taken as twice that.
    """
    credit = UNSEEN + np.maximum(1 - 2 * qvalue, 0)
    return np.minimum(credit / credit.mean(), 1).astype(np.float32)


def _divide(places: np.ndarray, rows: np.ndarray, smallest: int) -> list[np.ndarray]:
    """Cut the `rows` again and again, where that explains most of their widest axis, into parts of like size.

    k-means would give outliers states of their own, in which every rare peak and every rare gene is off together.
    """
    if len(rows) < 2 * smallest:
        return [rows]
    places = places - places.mean(axis=0)
    along = places @ np.linalg.eigh(places.T @ places).eigenvectors[:, -1]
    order, cuts = np.argsort(along, kind="stable"), np.arange(smallest, len(rows) - smallest + 1)
    cut = cuts[np.argmax(np.cumsum(along[order])[cuts - 1] ** 2 / (cuts * (len(rows) - cuts)))]
    return [part for side in np.split(order, [cut]) for part in _divide(places[side], rows[side], smallest)]


def _profiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return columns × states, whose dot products are weighted correlations. A constant column gives zeros."""
    shares = weights / weights.sum()
    mean = shares @ values
    centred = (values - mean).T * np.sqrt(shares)
    spread = np.linalg.norm(centred, axis=1)
    return (centred / np.where(spread > 1e-6 * np.abs(mean), spread, np.inf)[:, None]).astype(np.float32, order="C")


def _upper_tail(correlation: np.ndarray, chance: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return p-values from a gamma law with the mean, spread and skew of each row of `chance`, where it `counts`.

    The skew matters: a rare peak and the marker of a rare type now and then meet in one state by chance.
    """
    # Fisher's z, as a logarithm, which is several times faster than arctanh.
    found, chance = (np.log((1 + 0.999 * values) / (1 - 0.999 * values)) / 2 for values in (correlation, chance))
    sizes = np.maximum(counts.sum(axis=1), 1)
    mean = (chance * counts).sum(axis=1) / sizes
    deviations = (chance - mean[:, None].astype(np.float32)) * counts
    squares = deviations * deviations
    spread = np.sqrt(squares.sum(axis=1) / sizes)
    spread[(sizes < FEWEST_PEAKS) | (spread < 1e-6)] = np.nan
    skew = (squares * deviations).sum(axis=1) / sizes / spread**3
    return pearson3.sf((found - mean) / spread, np.fmax(skew, 0))
