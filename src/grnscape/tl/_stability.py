"""``tl.stability``."""

from numbers import Integral

import numpy as np

from grnscape._core.blas import one_blas_thread
from grnscape._core.logs import progress
from grnscape._input.modality import Data, writable
from grnscape._input.names import Selection, select_cells
from grnscape._math.solvers.backend import Backend
from grnscape._methods.cespgrn.inputs import MIN_CELLS, reread_problem
from grnscape._methods.cespgrn.outputs import write_stability
from grnscape._methods.cespgrn.pipeline import fit
from grnscape._results.networks import COLUMNS
from grnscape._results.slots import Slots


@one_blas_thread()
def stability(
    data: Data,
    *,
    cells: Selection | None = None,
    n_subsamples: int = 20,
    fraction: float = 0.5,
    min_weight: float = 0.01,
    device: str | None = None,
    key: str = "cespgrn",
    key_added: str = "stability",
    rna_mod: str = "rna",
    n_jobs: int | None = None,
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> Data | None:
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
    device
        A torch device, or "cpu", to refit on. By default, the fit's own device and solver.
    key
        The fit's `key_added`.
    key_added
        The name of the result within the fit.
    rna_mod
        The RNA modality of a MuData.
    n_jobs
        Number of threads; all cores by default. It does not change the result.
    rng
        Seed or generator.
    copy
        Whether to write into a copy of `data`, and return that.

    Returns
    -------
    By default it writes ``uns[key]["stability"]``, fitted genes × fitted genes: the share of refits with the edge.
    Its settings go into ``uns[key]["stability_params"]``.
    :func:`grnscape.get.network` then has a column ``stability``.
    """
    data, rna = writable(data, rna_mod, copy)
    if not (isinstance(n_subsamples, Integral) and n_subsamples >= 1 and min_weight >= 0):
        raise ValueError("`n_subsamples` must be a whole number of at least 1, and `min_weight` at least 0.")
    if not (0 < fraction < 1 and fraction * rna.n_obs >= MIN_CELLS):
        raise ValueError(f"`fraction` must be below 1 and leave at least {MIN_CELLS} cells. Got {fraction!r}.")
    judged = np.isin(np.arange(rna.n_obs), select_cells(cells, data, rna))
    problem, settings = reread_problem(data, rna, key, n_jobs)
    if (
        Slots(key_added).key in (*rna.uns[key], *COLUMNS, "weight", "qvalue")
        and f"{key_added}_params" not in rna.uns[key]
    ):
        raise ValueError(f"The fit already uses the name {key_added!r}. Pass another `key_added`.")

    fitted = rna.uns[key]["params"] if device is None else {"device": device}
    backend = Backend.choose(fitted.get("solver", "auto"), fitted.get("device"), None, n_jobs)
    order, recurrences = problem.cells.canonical_order(), 0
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
    write_stability(rna, key, key_added, refit.field, recurrences / n_subsamples, params)
    return data if copy else None
