"""The graphical lasso with a ridge term (Eq. 5), by block coordinate descent.

It minimises ``−log|Θ| + tr(SΘ) + Σ lasso⊙|Θ| + Σ ridge⊙Θ²`` over the precision matrix Θ. Given the rest of the fitted
covariance W = Θ⁻¹, the optimality conditions of one gene's column are those of an elastic net of that gene on the
others, so the solver sweeps over genes. All matrices are float32, genes × genes, and used by contiguous rows.
"""

import numpy as np
from numba import njit

from grnscape._core.compile import compiled
from grnscape._core.tasks import checkpoint
from grnscape._math.solvers.linear import add_rows

TOLERANCE = 1e-3
TOLERANCE_PER_GENE = 1e-5  # a small panel can afford more digits
MAX_SWEEPS = 500
MAX_PASSES = 1000
STEPS_PER_CALL = 20_000_000  # compiled code cannot be interrupted, and a sweep takes about genes³ steps
HASTE = 0.2
FEW = 16  # if under one gene in this many can move, the others' fits wait until the column is done
DIAGONAL_SLACK = 0.1  # a column goes on while its θ is further than this share from 1 / residual

_FAST = {"reassoc", "contract", "arcp", "nsz"}  # vectorise, but keep NaN and inf meaningful


@njit(inline="always")
def _draw(genes: np.ndarray, place: int, count: np.uint32, state: np.uint64) -> tuple[np.uint32, np.uint64]:
    """Take one step of a shuffle of ``genes[:count]``. Return the gene now at `place`, and the generator's next state.

    In a fixed order, descent zigzags along any factor that many genes share, and can take five times as long.
    """
    state = state * np.uint64(6364136223846793005) + np.uint64(1)
    pick = np.uint64(place) + ((state >> np.uint64(32)) * np.uint64(count - place) >> np.uint64(32))
    gene = genes[pick]
    genes[pick], genes[place] = genes[place], gene
    return gene, state


@njit
def _find(flags: np.ndarray, genes: np.ndarray) -> np.uint32:
    """List the flagged `genes`, and return their number. Most are not, so eight are passed over at a time."""
    count, words = np.uint32(0), flags.view(np.uint64)
    for word in range(len(words)):
        if words[word]:
            for k in range(8 * word, 8 * word + 8):
                genes[count] = k
                count += np.uint32(flags[k])
    return np.uint32(count)


@njit(fastmath=_FAST)
def _predict(fitted: np.ndarray, covariance: np.ndarray, slopes: np.ndarray, room: tuple[np.ndarray, ...]) -> None:
    """Set `fitted` to W·β for one gene's `slopes` β, and flag those that are not zero."""
    flags, genes, weights = room
    for k in range(len(slopes)):
        flags[k], fitted[k] = slopes[k] != 0, 0
    count = _find(flags, genes)
    for place in range(count):
        weights[place] = slopes[genes[place]]
    add_rows(fitted, covariance, genes, weights, 0, int(count))


@njit(inline="always")
def _next_diagonal(diagonal: float, residual: float, stiffness: float) -> float:
    """Return the θ that is best for a column's present slopes β, given its `stiffness` of 4·Σ ridge⊙β².

    In the end θ = 1 / `residual`. A ridge pulls in proportion to θ, so going straight there overshoots, and can swing
    back and forth for ever.
    """
    linear = residual - stiffness * diagonal
    return 2 / (linear + np.sqrt(linear**2 + 4 * stiffness))


@compiled(fastmath=_FAST, error_model="numpy")
def _descend(
    correlation: np.ndarray,
    lasso: np.ndarray,
    ridge: np.ndarray,
    covariance: np.ndarray,
    slopes: np.ndarray,
    diagonal: np.ndarray,
    tolerance: float,
    haste: float,
    n_sweeps: int,
    state: np.uint64,
) -> tuple[float, np.uint64]:
    """Sweep over the genes, in place, until no slope moves by `tolerance`, or `n_sweeps` times.

    Return the last sweep's largest move, which is infinite if it diverged, and the next `state` of the shuffle.

    Row g of `slopes` regresses gene g on the others, and `diagonal` is that of Θ. A column is left once its steps
    have shrunk to `haste` times its first, since the other columns are about to move too.
    """
    n_genes, zero = len(diagonal), np.float32(0)
    variances = np.diag(covariance)
    flags, active = np.zeros(n_genes // 8 * 8 + 8, np.uint8), np.empty(n_genes + 1, np.uint32)
    fitted, room = np.empty_like(diagonal), (flags, active, np.empty_like(diagonal))
    for _ in range(n_sweeps):
        moved = 0.0
        for gene in range(n_genes):
            _predict(fitted, covariance, slopes[gene], room)

            # Only a gene with a slope, or one that pulls harder than its penalty, can move.
            for k in range(n_genes):
                pulls = abs(correlation[gene, k] - fitted[k]) > lasso[gene, k]
                flags[k] |= pulls | (haste == 0)
            flags[gene] = 0
            n_active = _find(flags, active)
            few = FEW * n_active < n_genes

            # A well-predicted gene has an ill-conditioned column, where small steps can be far from the answer.
            caution, first = max(float(diagonal[gene]) / 4, 1.0), 0.0
            for passes in range(1, MAX_PASSES + 1):
                largest = zero
                for place in range(n_active):
                    other, state = _draw(active, place, n_active, state)
                    slope = slopes[gene, other]
                    pull = correlation[gene, other] + variances[other] * slope - fitted[other]
                    excess = abs(pull) - lasso[gene, other]
                    if slope == 0 and excess <= 0:
                        continue
                    gain = np.float32(1) / (variances[other] + np.float32(2) * diagonal[gene] * ridge[gene, other])
                    slopes[gene, other] = np.copysign(max(excess, zero), pull) * gain
                    step = slopes[gene, other] - slope
                    largest = max(largest, abs(step))
                    if few:
                        for k in range(n_active):
                            fitted[active[k]] += step * covariance[other, active[k]]
                    else:
                        for k in range(n_genes):
                            fitted[k] += step * covariance[other, k]
                first = max(first, float(largest))
                if largest * caution >= max(tolerance, haste * first) and passes < MAX_PASSES:
                    continue
                residual, stiffness = variances[gene], zero
                for k in range(n_genes):
                    residual -= slopes[gene, k] * fitted[k]
                    stiffness += ridge[gene, k] * slopes[gene, k] ** 2
                best = _next_diagonal(diagonal[gene], residual, 4 * float(stiffness))
                if not np.isfinite(best):
                    return np.inf, state
                diagonal[gene] = best
                if abs(best * residual - 1) < DIAGONAL_SLACK:
                    break
            moved = max(moved, first * caution)

            if few:
                _predict(fitted, covariance, slopes[gene], room)
            fitted[gene] = variances[gene]
            for k in range(n_genes):
                covariance[gene, k] = fitted[k]
            for k in range(n_genes):
                covariance[k, gene] = fitted[k]
        if moved < tolerance:
            break
    return moved, state


def _converge(*problem: np.ndarray, tolerance: float, haste: float) -> bool:
    """Descend a few sweeps at a time, so that Ctrl-C is heard. Return whether it converged."""
    n_sweeps, state = min(1 + STEPS_PER_CALL // len(problem[0]) ** 3, MAX_SWEEPS), 1
    for done in range(0, MAX_SWEEPS, n_sweeps):
        checkpoint()
        moved, state = _descend(*problem, tolerance, haste, min(n_sweeps, MAX_SWEEPS - done), np.uint64(state))
        if not tolerance <= moved < np.inf:
            break
    return moved < tolerance


def tolerance_for(n_genes: int) -> float:
    """Return how far a partial correlation may still move when a solver stops."""
    return min(TOLERANCE, TOLERANCE_PER_GENE * n_genes)


class Solver:
    """Solves a run of similar problems, starting each from the answer to the one before."""

    def __init__(self, n_genes: int) -> None:
        self.tolerance = tolerance_for(n_genes)
        self.slopes = np.zeros((n_genes, n_genes), np.float32)
        self.diagonal = np.ones(n_genes, np.float32)
        self.slack: np.ndarray | None = None  # W − S, which changes less between neighbours than W does

    def solve(self, correlation: np.ndarray, lasso: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return Θ and whether it converged. `correlation` is positive semi-definite and `ridge` has no diagonal."""
        # Each attempt is slower and safer than the last: a warm W may not be positive definite and a hasty column may
        # spoil that, but the cold W is, and exact columns keep it so.
        for haste in (HASTE, HASTE / 10, 0.0):
            if self.slack is None:
                self.slopes[:], self.diagonal[:] = 0, 1
                self.slack = -np.min(lasso, where=~np.eye(len(lasso), dtype=bool), initial=1) * correlation
            np.fill_diagonal(self.slack, lasso.diagonal())
            covariance, tolerance = correlation + self.slack, self.tolerance if haste else self.tolerance / 10
            problem = correlation, lasso, ridge, covariance, self.slopes, self.diagonal
            converged = _converge(*problem, tolerance=tolerance, haste=haste)
            self.slack = covariance - correlation if converged else None
            if converged:
                break
        precision = self.slopes * (-0.5 * self.diagonal[:, None])
        precision += precision.T
        if not converged and not (np.abs(precision) < np.sqrt(np.outer(self.diagonal, self.diagonal))).all():
            precision[:] = 0  # diverged: no edges, rather than nonsense
        np.fill_diagonal(precision, self.diagonal)
        return precision, converged


def partial_correlation(precision: np.ndarray) -> np.ndarray:
    """Eq. 8, for one Θ or a stack of them, in NumPy or torch. The diagonal is −1 and means nothing."""
    scale = precision.diagonal(0, -2, -1) ** -0.5
    return (precision * scale[..., None, :] * -scale[..., None]).clip(-1, 1)
