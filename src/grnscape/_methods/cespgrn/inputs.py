"""Everything that a CeSpGRN fit reads from the data, checked before any fitting."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.memory import require_memory
from grnscape._core.tasks import count_workers
from grnscape._input.assay import Assay
from grnscape._input.design import read_codes
from grnscape._input.expression import Expression
from grnscape._input.modality import Data, annotated, obsm_array
from grnscape._input.names import Selection
from grnscape._input.space import read_positions
from grnscape._math.cells import Cells
from grnscape._math.pooled.prior import Prior
from grnscape._methods.cespgrn.prior_inputs import PriorSource, read_knowledge
from grnscape._methods.cespgrn.settings import PRESETS, Settings
from grnscape._methods.cespgrn.size import peak_bytes
from grnscape._results.networks import Networks
from grnscape._results.slots import has_changed

MIN_CELLS = 3


@dataclass(frozen=True)
class Sources:
    """Where in the data each input lies. ``tl.cespgrn`` describes the fields."""

    counts: bool | None = None
    kernel: str = "expression"
    use_rep: str | None = None
    spatial_key: str = "spatial"
    library_key: str | None = None
    batch_key: str | None = None
    atac_mod: str = "atac"


@dataclass(frozen=True)
class Problem:
    """The arrays to fit."""

    cells: Cells
    slides: np.ndarray
    """Each cell's slide, as a number."""
    genes: np.ndarray
    """A mask of the fitted genes in the assay."""
    prior: Prior
    prior_source: str | pd.DataFrame | None
    """The `prior` that reads the same again."""
    kind: str
    """What the values were taken for."""


def read_problem(
    data: Data,
    assay: Assay,
    sources: Sources,
    settings: Settings,
    *,
    genes: Selection | None,
    tfs: Selection | None,
    n_jobs: int | None,
    prior: PriorSource = None,
) -> Problem:
    """Read and check the input, the cheap parts first."""
    if (rna := assay.rna).n_obs < MIN_CELLS:
        raise ValueError(f"A correlation needs at least {MIN_CELLS} cells, and the data has {rna.n_obs}.")
    chosen = None if genes is None else assay.select(genes, "genes")
    is_tf = None if tfs is None else assay.select(tfs, "tfs", partial=True)
    by_links = isinstance(prior, str) and prior == "auto"  # which name genes as ``var_names`` does
    named, weigh_by = assay.named(by_id=by_links), None if settings.preset == "published" else assay
    knowledge = read_knowledge(annotated(data, rna), named, is_tf, prior, sources.atac_mod, weigh_by)
    slides, batches = (read_codes(data, rna, key) for key in (sources.library_key, sources.batch_key))
    spatial = sources.kernel == "spatial"
    coordinates = None
    if spatial:
        coordinates = read_positions(data, rna, sources.spatial_key, sources.library_key)
    elif sources.use_rep is not None:
        coordinates = obsm_array(data, rna, sources.use_rep)
    if chosen is not None:
        _check_size(chosen, slides, settings, n_jobs)

    expression = Expression(assay, counts=sources.counts, undo_normalisation=settings.estimator == "default")
    chosen, context = expression.choose_genes(chosen, knowledge.is_tf)
    _check_size(chosen, slides, settings, n_jobs)

    fitted_prior, chromatin = knowledge.over(chosen)
    cells = expression.cells(assay.names[chosen], context, batches, settings.zeros)
    cells = replace(cells, coordinates=coordinates, spatial=spatial, chromatin=chromatin)
    return Problem(cells, slides, chosen, fitted_prior, knowledge.source, expression.kind)


def reread_problem(data: Data, rna: AnnData, key: str, n_jobs: int | None) -> tuple[Problem, Settings]:
    """Read the input of a stored fit again, for the cells that are there now."""
    networks = Networks(rna, key, "cespgrn")
    params = networks.result["params"]
    sources = Sources(**{field.name: params[field.name] for field in fields(Sources) if field.name in params})
    given = {field.name: params.get(field.name) for field in fields(Settings)}
    settings = PRESETS[given.pop("preset")].override(**given)
    assay = networks.assay(rna)
    if isinstance(prior := params.get("prior"), str) and sources.atac_mod not in getattr(data, "mod", {}):
        raise ValueError(
            f"The fit took its prior from the modality {sources.atac_mod!r}. Pass the MuData that has it by that name."
        )
    tfs = networks.genes[networks.is_tf] if networks.is_tf.any() else None
    problem = read_problem(data, assay, sources, settings, genes=networks.genes, tfs=tfs, prior=prior, n_jobs=n_jobs)
    if has_changed(networks.result, "n_links", problem.prior.n_links):
        raise ValueError("The peaks or their links were changed after the fit. Run `tl.cespgrn` again.")
    if problem.kind == "signed" and params["values"] != "signed":
        raise ValueError(f"{assay.label} was scaled after the fit. Restore it, or run `tl.cespgrn` again.")
    return problem, settings


def _check_size(genes: np.ndarray, slides: np.ndarray, settings: Settings, n_jobs: int | None) -> None:
    if (n_genes := int(genes.sum())) < 2:
        raise ValueError(f"A network needs at least 2 `genes`, and there are {n_genes} to fit.")
    require_memory(
        peak_bytes(np.bincount(slides).tolist(), n_genes, settings, count_workers(n_jobs)),
        f"Fitting {len(slides):,} cells × {n_genes:,} genes with the {settings.preset} preset",
        "Fit fewer `genes`, or lower `n_anchors`.",
    )
