"""Every public function on every form of data: it gives the result of the plain MuData, or it refuses."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatch

import anndata as ad
import mudata as md
import numpy as np
import pytest
from everywhere.calls import CALLS, GENES, TOOLS, analysed, assert_same, call, contents, outcome, rejoined

import grnscape as gs
from grnscape.datasets._paired import join_modalities

pytestmark = pytest.mark.filterwarnings("ignore:.*not unique:UserWarning")

ON_ARRAYS = {"metrics.average_precision", "metrics.early_precision", "metrics.tracking"}
LOCI = "get.triplets, pl.locus"
FITS = (  # these need no earlier fit
    f"pp.*, tl.cespgrn*, tl.ggeraphf, tl.project, tl.regulons*, tl.dynamics, get.evidence, {LOCI}"
)
FORECASTS = "tl.perturb*, get.perturbation, pl.perturbation_embedding, pl.perturbation_genes"
READ_EXPRESSION = (
    f"{FORECASTS}, {LOCI}, "
    "tl.cespgrn*, tl.stability*, tl.rewiring, tl.differential, tl.ggeraphf, tl.project, tl.enrich factors, "
    "tl.regulons*, tl.dynamics, pl.edge_expression, pl.module_scores, pl.reconstruction, pl.regulator_targets"
)
READ_MODULES = "get.regulons modules, get.graph refined, pl.adjacency, pl.top_genes"
TESTS = "get.drivers, pl.drivers, get.rewiring, get.differential, *.enrichment*, pl.rewiring_heatmap, pl.volcano"


def among(name, patterns):
    return any(fnmatch(name, pattern) for pattern in patterns.split(", "))


@dataclass
class Form:
    build: Callable
    """From copies of the RNA and the ATAC, and a folder, to the data."""
    refused: dict = field(default_factory=dict)
    """Calls, and what their refusal says. The first entry that names a call counts, and None lets it pass."""
    changed: str = ""
    """Calls that rightly give another result than on the plain MuData."""
    arguments: dict = field(default_factory=dict)
    only: str = "*"
    """Calls that the form concerns."""
    plain: Callable | None = None
    """From the data to what it is compared with, if that is not the plain MuData."""


def dense_integers(rna, atac, _):
    rna.X = rna.X.toarray().astype(np.uint16)
    return rna[::-1]


def labels_in_the_mudata(rna, atac, _):
    """Each of the three in its own order, with columns in CSC, and the labels and maps on the MuData alone."""
    rng, labels, maps = np.random.default_rng(0), ["type", "donor", "pseudotime", "is_late"], ["spatial", "X_umap"]
    rna, atac = rna[rng.permutation(120)].copy(), atac[rng.permutation(120), rng.permutation(atac.n_vars)].copy()
    rna.X, atac.X = rna.X.tocsc().astype(np.float64), atac.X.tocsc().astype(bool)
    obs, obsm = rna.obs[labels], {name: rna.obsm.pop(name) for name in maps}
    rna.obs = rna.obs.drop(columns=labels)
    mdata = md.MuData({"chromatin": atac, "gex": rna})
    mdata.obs[labels] = obs
    mdata.obsm.update({name: array[obs.index.get_indexer(mdata.obs_names)] for name, array in obsm.items()})
    return mdata


def backed_mudata(rna, atac, folder):
    if not (path := folder / "data.h5mu").exists():
        rna, atac = rejoined(rna[:60], rna[60:]), rejoined(atac[:9], atac, keys=["extra", ""], index_unique="")
        mdata = md.MuData({"atac": atac, "rna": rna})
        mdata.obs["type"] = rna.obs.pop("type").reindex(mdata.obs_names).fillna("NK/T")
        mdata.write(path)
    return md.read_h5mu(path, backed="r")


def backed_view(rna, atac, folder):
    if not (path := folder / "data.h5ad").exists():
        rna.write(path)
    return ad.read_h5ad(path, backed="r")[np.arange(120)]


def two_fits(rna, atac, _):
    other = rna[60:].copy()
    other.obs[rna.obs.filter(like="_fit").columns] = "another"
    return join_modalities(rejoined(rna[:60], other), atac)


def fewer_cells(rna, atac, _):
    return join_modalities(rna, atac)[5:115]


def edited(edit):
    def build(rna, atac, _):
        edit(rna)
        return join_modalities(rna, atac)

    return build


def not_finite(rna):
    rna.X.data[5] = np.nan
    rna.obsm["X_umap"][5] = rna.obsm["spatial"][5] = np.inf


def normalise(rna):
    rna.layers["counts"], depth = rna.X, rna.X.sum(axis=1).A
    rna.X = rna.X.multiply(np.median(depth) / depth).tocsr().log1p()


def duplicate(rna):
    rna.var_names = [*GENES[:-1], GENES[-2]]


RNA_ALONE = {
    "pp.*": "MuData",
    f"get.evidence, {LOCI}": "MuData",
    "tl.regulons atac": "Name the TFs|to_memory",
    "tl.stability atac": "Pass the MuData|to_memory",
}
FORMS = {
    "dense view": Form(dense_integers, RNA_ALONE, "tl.cespgrn atac, metrics.*"),
    "labels in the MuData": Form(
        labels_in_the_mudata,
        {"tl.stability atac": "modality 'atac'"},
        changed="metrics.*",
        arguments={"rna_mod": "gex", "atac_mod": "chromatin"},
    ),
    "backed h5mu of two halves and cells without RNA": Form(backed_mudata, changed=f"pp.*, get.evidence, {LOCI}"),
    "view of a backed h5ad": Form(backed_view, RNA_ALONE | {"tl.*": "to_memory"}),
    "halves of two fits": Form(two_fits, {FITS: None, "*": "another fit"}),
    "view of fewer cells": Form(
        fewer_cells,
        {f"{TESTS}, *.perturbation*": "other cells", "tl.perturb*": "fitted cells"},
        plain=lambda data: data.copy(),
    ),
    "fewer genes": Form(
        lambda rna, atac, _: join_modalities(rna[:, rna.var_names != "gene5"].copy(), atac),
        {f"tl.cespgrn*, tl.stability*, tl.rewiring, tl.differential, metrics.evaluate varp, {FORECASTS}": "gene5"},
        f"{READ_EXPRESSION}, {READ_MODULES}",
    ),
    "not finite": Form(
        edited(not_finite), {"*": "NaN or inf.*cell[0-9]"}, only=f"{READ_EXPRESSION}, pl.*_embedding*, pl.*_spatial"
    ),
    "log-normalised": Form(
        edited(normalise),
        {"tl.ggeraphf, tl.project, pl.reconstruction": "`layer='counts'`"},
        "tl.enrich factors",  # rounding breaks ties in GSEA's permutations
        only=READ_EXPRESSION,
    ),
    "duplicate genes": Form(
        edited(duplicate),
        {f"{READ_EXPRESSION}, {READ_MODULES}, pp.*, tl.enrich": "'gene18'"},
    ),
}
CASES = [(label, name) for label, form in FORMS.items() for name in CALLS if among(name, form.only)]


def test_every_public_function_is_in_the_table():
    public = {f"{part}.{name}" for part in ("pp", "tl", "get", "pl", "metrics") for name in getattr(gs, part).__all__}
    assert {name.split()[0] for name in CALLS} == public - ON_ARRAYS


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Return a function that builds a form, and that gives all getters and plots one object of it."""
    folder, shared = tmp_path_factory.mktemp("forms"), {}

    def build(label, *, fresh):
        if fresh or label not in shared:
            data = FORMS[label].build(*(adata.copy() for adata in analysed()), folder)
            if fresh:
                return data
            shared[label] = data, contents(data), {path: path.read_bytes() for path in folder.iterdir()}
        return shared[label][0]

    yield build
    for label, (data, before, files) in shared.items():
        assert contents(data) == before, f"A getter, a plot or a refusal changed the form {label!r}"
        assert all(path.read_bytes() == content for path, content in files.items())


@pytest.mark.parametrize(("label", "name"), CASES)
def test_right_or_refused(build, expected, label, name):
    form, data = FORMS[label], build(label, fresh=False)
    message = next((message for names, message in form.refused.items() if among(name, names)), None)
    if message is not None:
        with pytest.raises((ValueError, KeyError, TypeError), match=message):
            call(name, data, **form.arguments)
        return
    found = outcome(name, build(label, fresh=True) if name in TOOLS else data, **form.arguments)
    if not among(name, form.changed):
        assert_same(found, outcome(name, form.plain(data)) if form.plain else expected(name))
