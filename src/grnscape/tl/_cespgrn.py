"""``tl.cespgrn``."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal

import numpy as np

from grnscape._cespgrn.pipeline import fit
from grnscape._cespgrn.settings import PRESETS
from grnscape._data.modality import Data, modality, require_writable
from grnscape._data.names import Selection, require_choice
from grnscape._data.networks import write_networks
from grnscape._data.problem import Sources, read_problem
from grnscape._data.slots import CespgrnSlots
from grnscape._data.space import choose_kernel
from grnscape._runtime import logger


def cespgrn(
    data: Data,
    *,
    genes: Selection | None = None,
    tfs: Selection | None = None,
    layer: str | None = None,
    counts: bool | None = None,
    kernel: Literal["auto", "expression", "spatial"] = "auto",
    use_rep: str | None = None,
    spatial_key: str = "spatial",
    library_key: str | None = None,
    batch_key: str | None = None,
    preset: Literal["default", "published"] = "default",
    prior_mode: Literal["soft", "hard"] | None = None,
    sample_sizes: float | Sequence[float] | None = None,
    bandwidths: float | Sequence[float] | None = None,
    penalties: float | Sequence[float] | None = None,
    beta: float | None = None,
    n_neighbors: int | None = None,
    zeros: Literal["tie", "skip", "discount"] | None = None,
    n_anchors: int | None = None,
    key_added: str = "cespgrn",
    rna_mod: str = "rna",
    n_jobs: int | None = None,
    rng: int | np.random.Generator | None = 0,
) -> None:
    """Infer a gene regulatory network for every cell."""
    rna, slots = modality(data, rna_mod), CespgrnSlots(key_added)
    require_writable(rna)
    require_choice("preset", preset, PRESETS)
    settings = PRESETS[preset].override(
        prior_mode=prior_mode,
        sample_sizes=sample_sizes,
        bandwidths=bandwidths,
        penalties=penalties,
        beta=beta,
        n_neighbors=n_neighbors,
        zeros=zeros,
        n_anchors=n_anchors,
    )
    kernel = choose_kernel(data, rna, kernel, use_rep, spatial_key)
    sources = Sources(layer, counts, kernel, use_rep, spatial_key, library_key, batch_key)
    seed = int(np.random.default_rng(rng).integers(2**31))
    problem = read_problem(data, rna, sources, settings, genes=genes, tfs=tfs, n_jobs=n_jobs)

    result = fit(problem.cells, problem.slides, problem.prior, settings, seed=seed, n_jobs=n_jobs)

    if not result.converged.all():
        logger.warning(
            "The solver did not converge for %d cells: see obs[%r].", sum(~result.converged), slots.converged
        )
    params = asdict(sources) | asdict(settings) | {"seed": seed}
    write_networks(rna, slots, result, problem.genes, problem.prior.is_tf, params)
