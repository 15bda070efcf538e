import h5py
import mudata
import numpy as np
import pandas as pd
import pytest
from linking import toys
from linking.toys import multiome, pairs, stored
from scipy import sparse

import grnscape as gs
from grnscape._io.motifs import read_motifs
from grnscape._methods.linking import scan
from grnscape._results.links import read_links


def linked(mdata):
    gs.pp.link_peaks(mdata, mdata["atac"].uns["tss"])
    gs.pp.link_motifs(mdata, table=mdata["atac"].uns["peak_tf"])
    links = read_links(mdata["atac"])
    return links.peak_gene.merge(links.peak_tf).rename(columns={"tf": "source", "gene": "target"})


@pytest.mark.parametrize("seed", range(2))
def test_simulated_peaks_open_where_their_edge_is_on(seed):
    mdata = gs.datasets.simulate_multiome(300, 110, n_background=5, rng=seed)
    rna, atac = mdata["rna"], mdata["atac"]
    links = linked(mdata)
    true = rna.uns["true_edges"].merge(links)
    assert len(links) == atac.n_vars == 3 * len(true) == 3 * len(rna.uns["true_edges"])
    assert set(true["peak"]) == set(atac.var_names[~atac.var["is_decoy"]])
    counts, on = atac[:, true["peak"]].X.toarray(), rna.obsm["true_edges"].toarray() != 0
    assert counts[on].mean() == pytest.approx(0.15, rel=0.1)
    assert counts[~on].mean() < 0.015
    assert atac[:, atac.var["is_decoy"]].X.mean() == pytest.approx(counts.mean(), rel=0.1)


def test_false_links_are_added_and_change_nothing_else():
    clean, noisy = (gs.datasets.simulate_multiome(50, false_links=share) for share in (0, 0.1))
    true, all_links = clean["atac"].uns["peak_tf"], noisy["atac"].uns["peak_tf"]
    assert len(true.merge(all_links)) == len(true)
    assert 1 - len(true) / len(all_links) == pytest.approx(0.1, abs=0.003)
    for name in ("rna", "atac"):
        assert (clean[name].X != noisy[name].X).nnz == 0


def write_cell_ranger(mdata, links, folder):
    """Write the counts and the peak annotation as Cell Ranger ARC does."""
    rna, atac = mdata["rna"], mdata["atac"]
    counts, ids = sparse.hstack([rna.X, atac.X], format="csr").astype(np.int32), "ENSG0" + rna.var_names.str[4:]
    features = {
        "id": [*ids, *atac.var_names],
        "name": [*rna.var_names, *atac.var_names],
        "feature_type": ["Gene Expression"] * rna.n_vars + ["Peaks"] * atac.n_vars,
        "genome": ["GRCh38"] * counts.shape[1],
        "interval": ["NA"] * rna.n_vars + [*atac.var_names],
    }
    with h5py.File(folder / "filtered_feature_bc_matrix.h5", "w") as file:
        matrix = file.create_group("matrix")
        matrix.update(data=counts.data, indices=counts.indices, indptr=counts.indptr, shape=counts.shape[::-1])
        matrix["barcodes"] = np.array(rna.obs_names, "S")
        matrix.create_group("features").update({name: np.array(values, "S") for name, values in features.items()})
    annotation = links["peak"].str.split("[:-]", expand=True).set_axis(["chrom", "start", "end"], axis=1)
    annotation = annotation.assign(gene=links["target"], distance=links["distance"], peak_type="distal")
    outside = [["chr1", 1, 9, None, None, "intergenic"], [*annotation.iloc[0, :3], "gene0", 900, "distal"]]
    annotation = pd.DataFrame([*annotation.to_numpy().tolist(), *outside], columns=annotation.columns)
    annotation.to_csv(folder / "atac_peak_annotation.tsv", sep="\t", index=False)


def test_from_an_object_that_muon_read_and_preprocessed(tmp_path):
    muon = pytest.importorskip("muon")
    import scanpy as sc

    source = gs.datasets.simulate_multiome(200, 20, n_tfs=4, n_background=30, open_count=1)
    links = linked(source)
    write_cell_ranger(source, links, tmp_path)

    mdata = muon.read_10x_h5(tmp_path / "filtered_feature_bc_matrix.h5")
    muon.pp.filter_var(mdata["atac"], np.arange(mdata["atac"].n_vars) % 10 != 9)
    muon.pp.filter_obs(mdata["atac"], np.arange(200) >= 10)
    muon.atac.pp.tfidf(mdata["atac"], scale_factor=1e4)
    sc.pp.normalize_total(mdata["rna"])
    sc.pp.log1p(mdata["rna"])
    mdata.update()

    gs.pp.link_peaks(mdata)
    gs.pp.link_motifs(mdata, table=source["atac"].uns["peak_tf"])
    assert pairs(mdata, "gene") == {pair for pair in pairs(source, "gene") if pair[0] in mdata["atac"].var_names}
    found = gs.get.evidence(mdata, *links.loc[0, ["source", "target"]])
    assert found["open"].tolist() == pytest.approx((source["atac"][10:, found["peak"]].X.toarray() > 0).mean(axis=0))

    gs.tl.cespgrn(mdata, genes=source["rna"].var_names[:20])
    strongest = gs.get.network(mdata, min_weight=0).sort_values("weight", key=abs).tail(10)
    true = set(map(frozenset, source["rna"].uns["true_edges"].to_numpy()))
    assert sum(frozenset(edge) in true for edge in strongest[["source", "target"]].to_numpy()) >= 8


def test_h1_equals_the_prepared_copy_and_links(shared):
    mdata = gs.datasets.h1_multiome(cache_dir=shared / "original")
    prepared = mudata.read_h5mu(shared / "real" / "h1_multiome.h5mu")
    for name in ("rna", "atac"):
        assert mdata[name].var_names.equals(prepared[name].var_names)
        assert (mdata[name].X != prepared[name].X).nnz == 0
    gs.pp.link_peaks(mdata, shared / "reference" / "hg38_tss.tsv.gz")
    gs.pp.link_motifs(mdata, table=mdata["atac"].uns["peak_tf"])
    assert pairs(mdata, "tf") == set(pd.read_table(shared / "real" / "h1_peak_tf.tsv.gz").itertuples(index=False))


@pytest.mark.parametrize("name", ["motifs.jaspar", "motifs.meme"])
def test_hits_on_a_real_genome_agree_with_a_plain_scan(shared, name):
    folder = shared / "reference"
    bases = "".join((folder / "hg38_chr9_1mb.fa").read_text().splitlines()[1:])
    peaks = {f"chr9:{start}-{start + 500}": bases[start : start + 500] for start in range(9_800, 990_000, 25_000)}
    motifs = read_motifs(folder / name)
    mdata = multiome(dict.fromkeys(["DMRT1", *(tf for motif in motifs for tf in motif.tfs)]), peaks)
    gs.pp.link_peaks(mdata, folder / "hg38_chr9_1mb.gtf", upstream=1_000_000, downstream=1_000_000)
    gs.pp.link_motifs(mdata, genome=folder / "hg38_chr9_1mb.fa", motifs=folder / name)

    sure, possible = set(), set()
    for motif in motifs:
        scores, steps = toys.plain_log_odds(motif.counts), scan.log_odds(motif.counts)
        best = steps.max(axis=1, keepdims=True)
        threshold, rounding = (best.sum() - scan.allowed_shortfall(best - steps, 5e-5)) / 100, 0.005 * len(scores)
        for peak, sequence in peaks.items():
            margin = toys.plain_best_score(sequence, scores) - threshold
            sure |= {(peak, tf) for tf in motif.tfs if margin > rounding}
            possible |= {(peak, tf) for tf in motif.tfs if margin >= -rounding}
    assert sure <= pairs(mdata, "tf") <= possible
    assert len(sure) > 0.8 * len(stored(mdata, "tf"))
