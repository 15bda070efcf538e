"""``tl.stability``."""

from numbers import Integral

import numpy as np

from grnscape._cespgrn.backend import Backend
from grnscape._cespgrn.pipeline import fit
from grnscape._data.modality import Data, modality, require_writable
from grnscape._data.names import Selection, select_cells
from grnscape._data.networks import write_stability
from grnscape._data.problem import MIN_CELLS, reread_problem
from grnscape._runtime import progress


def stability(
    data: Data,
    *,
    cells: Selection | None = None,
    n_subsamples: int = 20,
    fraction: float = 0.5,
    min_weight: float = 0.01,
    key: str = "cespgrn",
    rna_mod: str = "rna",
    n_jobs: int | None = None,
    rng: int | np.random.Generator | None = 0,
) -> None:
    """Count how often each edge recurs when :func:`cespgrn` is repeated on random subsamples of the cells.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`cespgrn`, with the matrix that was fitted. The fit's settings are reused.
    cells
        Names or a mask: judge edges in these cells, such as a rare type. All cells are still fitted.
    n_subsamples
        Number of refits.
    fraction
        Share of the cells in each, drawn without replacement.
    min_weight
        An edge recurs in a refit if its absolute weight, averaged over cells, is above this.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    n_jobs
        Number of threads; all cores by default. It does not change the result.
    rng
        Seed or generator.

    Returns
    -------
    Nothing. It writes ``uns[key]["stability"]``, fitted genes × fitted genes: the share of refits with the edge.
    Its settings go into ``uns[key]["stability_params"]``.
    :func:`grnscape.get.network` then has a column ``stability``.
    """
    rna = modality(data, rna_mod)
    require_writable(rna)
    if not (isinstance(n_subsamples, Integral) and n_subsamples >= 1 and min_weight >= 0):
        raise ValueError("`n_subsamples` must be a whole number of at least 1, and `min_weight` at least 0.")
    if not (0 < fraction < 1 and fraction * rna.n_obs >= MIN_CELLS):
        raise ValueError(f"`fraction` must be below 1 and leave at least {MIN_CELLS} cells. Got {fraction!r}.")
    judged = np.isin(np.arange(rna.n_obs), select_cells(cells, data, rna))
    problem, settings = reread_problem(data, rna, key, n_jobs)

    order, backend, recurrences = problem.cells.canonical_order(), Backend(n_jobs), 0
    with progress("Subsamples", n_subsamples) as step:
        for generator in np.random.default_rng(rng).spawn(n_subsamples):
            shuffled = generator.permutation(order)
            strata = shuffled[judged[shuffled]], shuffled[~judged[shuffled]]  # so that some judged cells are drawn
            rows = np.concatenate([stratum[: int(np.ceil(fraction * len(stratum)))] for stratum in strata])
            seed = int(generator.integers(2**31))
            refit = fit(
                problem.cells.take(rows), problem.slides[rows], problem.prior, settings, seed=seed, backend=backend
            )
            recurrences += refit.field.of_cells(judged[rows]).mean(absolute=True) > min_weight
            step()

    params = {
        "n_judged": int(judged.sum()),
        "n_subsamples": n_subsamples,
        "fraction": fraction,
        "min_weight": min_weight,
    }
    write_stability(rna, key, refit.field, recurrences / n_subsamples, params)
