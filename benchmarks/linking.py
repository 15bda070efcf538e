"""Check and time `pp.link_peaks`, `pp.link_motifs` and `get.triplets`.

python benchmarks/linking.py agreement DATA   # DATA holds the folders real/ and reference/
python benchmarks/linking.py enhancers DATA   # windows, calibration and ablation
python benchmarks/linking.py triplets         # time and memory at 150,000 peaks × 20,000 cells
python benchmarks/linking.py speed            # needs the jaspar extra, and 2 GB of temporary files
"""

import argparse
import logging
import resource
import tempfile
import time
import warnings
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import mudata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse, stats

import grnscape as gs
from grnscape._input.assay import Assay
from grnscape._io import gtf
from grnscape._io.motifs import read_motifs
from grnscape._math import enhancers
from grnscape._methods.linking import scan
from grnscape._results.chromatin import correlated
from grnscape._results.links import read_peak_gene, write_links
from grnscape._results.slots import PEAK_GENE, PEAK_TF

PEAK_WIDTH = 500
PVALUE = 5e-5


def names_only(genes, peaks):
    cells = pd.DataFrame(index=["cell"])
    modalities = {"rna": pd.Index(genes).unique(), "atac": pd.Index(peaks).unique()}
    return mudata.MuData({key: AnnData(obs=cells, var=pd.DataFrame(index=names)) for key, names in modalities.items()})


def pairs(table, end):
    return set(zip(table["peak"], table[end], strict=True))


def compare_cortex(data):
    mdata = mudata.read_h5mu(data / "real" / "cortex_multiome.h5mu")
    sites, supplied = (pd.read_table(data / f) for f in ("reference/mm10_tss.tsv.gz", "real/cortex_peak_gene.tsv.gz"))
    gs.pp.link_peaks(mdata, sites, upstream=10**7, downstream=10**7)
    placed = supplied.merge(mdata["atac"].uns[PEAK_GENE]["links"], how="left")["distance"]
    print(f"cortex: {len(supplied):,} supplied links of {supplied['peak'].nunique():,} peaks, which lie:")
    print(f"  {placed.isna().mean():.1%} unplaced, {(placed > 0).mean():.1%} downstream,", end=" ")
    print(f"{placed.between(-50_000, 0).mean():.1%} up to 50 kb upstream, {(placed < -50_000).mean():.1%} beyond")
    for upstream, downstream in ((50_000, 50_000), (50_000, 0), (2_000, 0), (50_000, 100_000)):
        gs.pp.link_peaks(mdata, sites, upstream=upstream, downstream=downstream)
        ours = pairs(mdata["atac"].uns[PEAK_GENE]["links"], "gene")
        both = len(ours & pairs(supplied, "gene"))
        print(f"  {upstream=}, {downstream=}: {len(ours):,} links, {both / len(ours):.1%} of them supplied,", end=" ")
        print(f"{both / len(supplied):.1%} of the supplied found")


def swapped(atac, rng):
    """Shuffle the ATAC among each ten cells of like depth, so that it still shares its depth with the RNA."""
    atac, order = atac.copy(), np.argsort((atac.X > 0).sum(axis=1).A1)
    partners = np.concatenate([rng.permutation(alike) for alike in np.array_split(order, len(order) // 10)])
    atac.obs_names = atac.obs_names[partners[np.argsort(order)]]
    return atac


def report(label, links):
    links = links[links["correlation"] != 0]
    shares = " | ".join(f"{(links['pvalue'] < level).mean():.2%}" for level in (0.05, 0.01, 0.001))
    called, mean = (links["qvalue"] < 0.05).sum(), links["correlation"].mean()
    print(f"| {label} | {len(links):,} | {shares} | {called} | {mean:.3f} |", flush=True)


def whole_windows(atac):
    """Return cells × genes, the sum of each gene's peaks, and links from those sums to their genes."""
    links = read_peak_gene(atac)
    columns, genes = pd.factorize(links["gene"])
    places = atac.var_names.get_indexer(links["peak"]), columns
    members = sparse.csr_matrix((np.ones(len(links)), places), shape=(atac.n_vars, len(genes)))
    sums = AnnData(atac.X @ members, obs=atac.obs[[]], var=pd.DataFrame(index=genes))
    return sums, pd.DataFrame({"peak": genes, "gene": genes})


def compare_enhancers(data):
    print("| Links | Tested | p < 0.05 | p < 0.01 | p < 0.001 | q < 0.05 | Mean correlation |")
    for name, genome in (("cortex", "mm10"), ("h1", "hg38")):
        mdata = mudata.read_h5mu(data / "real" / f"{name}_multiome.h5mu")
        sites, assay = pd.read_table(data / "reference" / f"{genome}_tss.tsv.gz"), Assay(mdata["rna"])
        atac = mdata["atac"]
        for upstream, downstream in ((50_000, 0), (100_000, 0), (25_000, 25_000), (50_000, 50_000), (100_000, 100_000)):
            gs.pp.link_peaks(mdata, sites, upstream=upstream, downstream=downstream)
            sums, links = whole_windows(atac)
            report(f"{name}, whole windows, {upstream=}, {downstream=}", correlated(links, assay, sums))
        tested = correlated(read_peak_gene(atac), assay, atac)
        for kb, part in tested.groupby(pd.cut(tested["distance"] / 1000, [-101, -50, -2, 2, 50, 101]), observed=True):
            report(f"{name}, {kb} kb", part)

        gs.pp.link_peaks(mdata, sites)
        links, mixed = read_peak_gene(atac), swapped(atac, np.random.default_rng(0))
        variants = {
            "default": nullcontext(),
            "states of 60 cells": patch.object(enhancers, "SMALLEST_STATE", 60),
            "200 peaks of like depth": patch.object(enhancers, "BACKGROUND", 200),
            "peaks of any depth": patch.object(enhancers, "BACKGROUND", atac.n_vars),
            "no skew": patch.object(enhancers.pearson3, "sf", lambda z, _: stats.norm.sf(z)),
        }
        for label, variant in variants.items():
            with variant:
                report(f"{name}, {label}", correlated(links, assay, atac))
                report(f"{name}, {label}, shuffled", correlated(links, assay, mixed))


def random_counts(n_cells, names, per_cell, rng):
    """Return cells in 20 types, each with a count of 1 in `per_cell` features."""
    indices, step = np.empty((n_cells, per_cell), np.int32), len(names) // per_cell
    favourites = rng.integers(step, size=(20, per_cell))
    for cell, row in enumerate(indices):
        chosen = np.where(rng.random(per_cell) < 0.2, favourites[cell % 20], rng.integers(step, size=per_cell))
        row[:] = np.arange(per_cell) * step + chosen
    starts = np.arange(n_cells + 1, dtype=np.int32) * per_cell
    counts = sparse.csr_matrix((np.ones(indices.size, np.float32), indices.ravel(), starts), (n_cells, len(names)))
    obs = pd.DataFrame({"type": pd.Categorical(np.arange(n_cells) % 20)}).rename(index=str)
    return AnnData(counts, obs=obs, var=pd.DataFrame(index=names))


def time_triplets():
    """Every peak has one gene and 50 motifs."""
    rng, genes = np.random.default_rng(0), np.array([f"gene{gene}" for gene in range(20_000)], object)
    peaks = np.array([f"chr1:{1000 * peak}-{1000 * peak + PEAK_WIDTH}" for peak in range(150_000)], object)
    rna, atac = random_counts(20_000, genes, 2_000, rng), random_counts(20_000, peaks, 5_000, rng)
    mdata = mudata.MuData({"rna": rna, "atac": atac})
    gs.pp.link_peaks(mdata, pd.DataFrame({"peak": peaks, "gene": rng.choice(genes, len(peaks))}))
    tfs = genes[(rng.integers(14, size=(len(peaks), 50)) + 14 * np.arange(50)).ravel()]
    write_links(atac, PEAK_TF, pd.DataFrame({"peak": peaks.repeat(50), "tf": tfs}), known_tfs=genes[:700])
    calls = {
        "get.triplets, 7.5 million rows by 20 groups": lambda: gs.get.triplets(mdata, groupby="type"),
        "pl.locus": lambda: gs.pl.locus(mdata, genes[0], groupby="type"),
        "tl.regulons": lambda: gs.tl.regulons(mdata),
        "tl.cespgrn, 500 genes and 100 TFs": lambda: gs.tl.cespgrn(mdata, genes=genes[600:1200]),
    }
    for label, call in calls.items():
        timed(label, call)
        print(f"  {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB at most so far, with the data")


def plain_best_scores(codes, counts):
    """Return each peak's best unrounded log-odds score, over both strands. Code 4 is N."""
    scores = np.log2(4 * (counts + 0.2) / (counts.sum(axis=1, keepdims=True) + 0.8))
    starts, best = codes.shape[1] - len(scores) + 1, []
    for strand in (scores, scores[::-1, ::-1]):
        rows = np.column_stack([strand, np.full(len(strand), -np.inf)])
        best.append(sum(row[codes[:, at : at + starts]] for at, row in enumerate(rows)).max(axis=1))
    return np.max(best, axis=0)


def compare_scan(data):
    genome = data / "reference" / "hg38_chr9_1mb.fa"
    bases = "".join(genome.read_text().upper().splitlines()[1:])
    starts = range(0, len(bases) - PEAK_WIDTH + 1, PEAK_WIDTH)
    peaks = np.array([f"chr9:{start}-{start + PEAK_WIDTH}" for start in starts])
    codes = np.array([["ACGT".find(base) % 5 for base in bases[start : start + PEAK_WIDTH]] for start in starts])
    for path in (data / "reference" / "motifs.jaspar", data / "reference" / "motifs.meme"):
        motifs, plain, margins = read_motifs(path), {}, {}
        mdata = names_only(["gene", *(tf for motif in motifs for tf in motif.tfs)], peaks)
        gs.pp.link_peaks(mdata, pd.DataFrame({"peak": peaks, "gene": "gene"}))
        gs.pp.link_motifs(mdata, genome=genome, motifs=path, pvalue=PVALUE)
        ours = mdata["atac"].uns[PEAK_TF]["links"].set_index(["peak", "tf"])["score"].to_dict()
        for motif in motifs:
            steps, best = scan.log_odds(motif.counts), plain_best_scores(codes, motif.counts)
            top = steps.max(axis=1, keepdims=True)
            least = (top.sum() - scan.allowed_shortfall(top - steps, PVALUE) - 0.5) / scan.STEPS_PER_BIT
            for peak, score in zip(peaks[best >= least], best[best >= least], strict=True):
                plain |= {(peak, tf): max(score, plain.get((peak, tf), score)) for tf in motif.tfs}
            for tf in motif.tfs:
                margins[tf] = np.maximum(margins.get(tf, -np.inf), best - least)
        margin = pd.DataFrame(margins, index=peaks).abs()
        both = ours.keys() & plain.keys()
        print(f"{path.name}: {len(motifs)} motifs, {len(peaks):,} peaks, {len(both):,} links in both,", end=" ")
        print(f"{len(ours) - len(both)} ours alone, {len(plain) - len(both)} plain alone,", end=" ")
        furthest = max((margin.at[pair] for pair in ours.keys() ^ plain.keys()), default=0)
        print(f"all within {furthest:.3f} bits of the threshold;", end=" ")
        print(f"scores differ by at most {max(abs(ours[pair] - plain[pair]) for pair in both):.3f} bits")


def write_gtf(path, genes, n_chromosomes, length, rng):
    """Write 150 lines for each gene: 3 million for 20,000, about the size of a whole human annotation."""
    with path.open("w") as file:
        for number, gene in enumerate(genes):
            chrom, start, strand = 1 + rng.integers(n_chromosomes), rng.integers(1, length), rng.choice(["+", "-"])
            place = f"{start}\t{start + 30_000}\t.\t{strand}\t."
            attributes = f'gene_id "ENSG{number:011d}"; gene_version "1"; gene_name "{gene}"; gene_source "havana";'
            details = f'{attributes} transcript_id "ENST{number:011d}"; gene_biotype "protein_coding"; tag "basic";'
            file.write(f"{chrom}\thavana\tgene\t{place}\t{attributes}\n")
            file.write(f"{chrom}\thavana\texon\t{place}\t{details}\n" * 149)


def write_fasta(path, n_chromosomes, length, rng):
    lines = np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=(length // 60 + 1, 61), dtype=np.uint8)]
    lines[:, -1] = ord("\n")
    with path.open("wb") as file:
        for chrom in range(1, n_chromosomes + 1):
            file.write(f">{chrom}\n".encode() + lines.tobytes())


def timed(label, function, *arguments, **options):
    wall, cpu = time.perf_counter(), time.process_time()
    function(*arguments, **options)
    print(f"{label}: {time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} s of CPU")


def speed(scale):
    rng, n_chromosomes, length = np.random.default_rng(0), 20, int(50_000_000 * scale)
    tfs = list(dict.fromkeys(tf for motif in read_motifs(None) for tf in motif.tfs))
    genes = tfs + [f"gene{gene}" for gene in range(int(20_000 * scale) - len(tfs))]
    places = np.divmod(rng.choice(n_chromosomes * length, int(150_000 * scale), replace=False), length)
    mdata = names_only(genes, [f"chr{c + 1}:{start}-{start + PEAK_WIDTH}" for c, start in zip(*places, strict=True)])
    print(f"{mdata['atac'].n_vars:,} peaks, {len(genes):,} genes")
    with tempfile.TemporaryDirectory() as folder:
        annotation, genome = Path(folder) / "genes.gtf", Path(folder) / "genome.fa"
        write_gtf(annotation, genes, n_chromosomes, length, rng)
        write_fasta(genome, n_chromosomes, length, rng)
        sites = gtf.read_sites(annotation)
        timed("reading the GTF", gtf.read_sites, annotation)
        timed(
            "link_peaks from a table",
            gs.pp.link_peaks,
            mdata,
            sites.assign(strand=sites["forward"] * 2 - 1),
            check_assembly=False,
        )
        timed("link_peaks from the GTF", gs.pp.link_peaks, mdata, annotation, check_assembly=False)
        gs.pp.link_peaks(mdata, pd.DataFrame({"peak": mdata["atac"].var_names, "gene": genes[0]}))
        timed("link_motifs, every peak and every JASPAR motif", gs.pp.link_motifs, mdata, genome=genome)
    links = mdata["atac"].uns[PEAK_TF]["links"]
    print(f"{len(links):,} peak–TF links in {links.memory_usage(deep=True).sum() / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("agreement").add_argument("data", type=Path)
    commands.add_parser("enhancers").add_argument("data", type=Path)
    commands.add_parser("triplets")
    commands.add_parser("speed").add_argument("--scale", type=float, default=1, help="of the peaks, genes and genome")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", category=FutureWarning, module="mudata")
    logging.getLogger("grnscape").setLevel(logging.WARNING)
    if options.command == "speed":
        speed(options.scale)
    elif options.command == "triplets":
        time_triplets()
    elif options.command == "enhancers":
        compare_enhancers(options.data)
    else:
        compare_cortex(options.data)
        compare_scan(options.data)
