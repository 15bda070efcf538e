"""What a release stored opens in every later one. The files were written once, and are never regenerated."""

import shutil
from pathlib import Path

import mudata as md
import pandas as pd
import pytest

import grnscape as gs

FOLDER = Path(__file__).parent / "data" / "format1"
GETTERS = ["network", "regulons", "rewiring", "differential", "hubs", "enrichment"]


@pytest.fixture
def stored(tmp_path):
    return md.read_h5mu(shutil.copy(FOLDER / "results.h5mu", tmp_path))


@pytest.mark.parametrize("getter", GETTERS)
def test_format_1_gives_the_same_tables(stored, getter):
    table, expected = (
        getattr(gs.get, getter)(stored).head(20),
        pd.read_csv(FOLDER / f"{getter}.csv", dtype={"reference": str}),
    )
    table = table.reset_index(drop=True)[expected.columns]
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, check_categorical=False, rtol=1e-4)


def test_format_1_can_be_built_on(stored):
    scores = stored["rna"].obsm["ggeraphf_scores"]
    gs.tl.project(stored, stored, key_added="again")
    assert abs(stored["rna"].obsm["again_scores"] - scores).mean() < 0.05
    gs.tl.stability(stored, n_subsamples=1)
    assert gs.get.network(stored)["stability"].any()
    assert len(gs.get.evidence(stored, *stored["rna"].uns["true_edges"].iloc[0]))


@pytest.mark.parametrize("getter", [*GETTERS, "evidence"])
def test_a_newer_format_is_refused(stored, getter):
    for modality in stored.mod.values():
        for result in modality.uns.values():
            if isinstance(result, dict) and "format_version" in result:
                result["format_version"] = 3
    with pytest.raises(ValueError, match="Upgrade grnscape"):
        getattr(gs.get, getter)(stored, *(["gene0", "gene5"] if getter == "evidence" else []))
