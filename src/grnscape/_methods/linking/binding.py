"""From each kind of input that `pp.link_motifs` takes to links, named as in the data."""

import os

import pandas as pd
from anndata import AnnData

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._io.fasta import read_sequences
from grnscape._io.motifs import Motif, split_dimer
from grnscape._io.tables import Table, read_table
from grnscape._methods.linking.peaks import PEAK_HEADERS, match_genes, match_links, peak_intervals

READY = {"peak": PEAK_HEADERS, "tf": ["tfname", "transcriptionfactor", "factor", "regulator", "source"]}


def link_table(table: Table, rna: AnnData, atac: AnnData, ignore_case: bool) -> tuple[pd.DataFrame, pd.Series]:
    """Return ready links (``peak``, ``tf`` and maybe ``motif``), and the TFs that the table covers."""
    links = read_table(table, "table", READY, {"motif": ["motifid"]})
    partners = {name: [name] if name in rna.var_names else split_dimer(name) for name in links["tf"].unique()}
    links = links.assign(tf=links["tf"].map(partners)).explode("tf", ignore_index=True)
    tfs = _match_tfs(links["tf"], rna, "table", ignore_case)
    return match_links(links, tfs, atac, "table"), tfs


def motif_owners(motifs: list[Motif], rna: AnnData, ignore_case: bool) -> pd.Series:
    """Return the TFs of the RNA that each motif stands for, indexed by the motif's position."""
    named = pd.Series([motif.tfs for motif in motifs], name="tf").explode()
    tfs = _match_tfs(named, rna, "motifs", ignore_case)
    if len(lost := named[tfs.isna()].unique()):
        logger.info("`motifs`: %d of %d TFs are not in the data: %s.", len(lost), named.nunique(), show(lost))
    return tfs.dropna()


def peak_sequences(genome: str | os.PathLike, peaks: pd.Index) -> pd.Series:
    """Return the bases of those peaks whose chromosome the genome has."""
    sequences = read_sequences(genome, peak_intervals(peaks))
    if len(lost := peaks[~peaks.isin(sequences.index)]):
        logger.warning(
            "%d of %d linked peaks are on chromosomes that `genome` lacks, so any TF may regulate their genes: %s.",
            *(len(lost), len(peaks), show(lost)),
        )
    return sequences


def link_sequences(
    sequences: pd.Series, motifs: list[Motif], owners: pd.Series, pvalue: float, n_jobs: int | None
) -> pd.DataFrame:
    """Return ``peak``, ``tf``, and the ``motif`` and ``score`` of that TF's best match in the peak."""
    from grnscape._methods.linking.scan import scan

    codes, used = pd.factorize(owners.index)
    hits = scan(sequences.tolist(), [motifs[motif].counts for motif in used], pvalue, n_jobs)
    if hits.empty:
        raise ValueError(
            f"No motif matches any of the {len(sequences)} linked peaks. Check `genome`, or raise `pvalue`."
        )
    names = pd.Categorical([motifs[motif].name for motif in owners.index])
    hits = hits.merge(pd.DataFrame({"motif": codes, "tf": pd.Categorical(owners), "name": names}))
    hits = hits.sort_values(["sequence", "tf", "score"], ascending=[True, True, False])
    hits = hits.drop_duplicates(["sequence", "tf"])
    peaks = pd.Categorical.from_codes(hits["sequence"], sequences.index)
    return hits.assign(peak=peaks, motif=hits["name"])[["peak", "tf", "motif", "score"]]


def _match_tfs(names: pd.Series, rna: AnnData, argument: str, ignore_case: bool) -> pd.Series:
    """Return each TF as the RNA spells it, or NaN. Those that match only in another case are listed."""
    given, by_letters = pd.Index(names.unique()), rna.var_names.groupby(rna.var_names.str.casefold())
    spellings = {name: name for name in given[given.isin(rna.var_names)]}
    alike = {name: by_letters[name.casefold()] for name in given.drop([*spellings]) if name.casefold() in by_letters}
    if not (spellings or alike):
        return match_genes(names, rna, argument)
    summary = f"{len(alike)} TFs in `{argument}` match a gene only in another case"
    if alike and ignore_case:
        for name, genes in alike.items():
            if len(genes) > 1:
                raise ValueError(
                    f"Without case, {name!r} in `{argument}` could be any of {show(genes)}. "
                    "Rename all but one, or pass `ignore_case=False`."
                )
            spellings[name] = genes[0]
        logger.info("%s, and are taken for its orthologues: %s.", summary, show(alike))
    elif alike:
        message = f"{summary}, and are left out: {show(alike)}. If they are its orthologues, pass `ignore_case=True`."
        if not spellings:
            raise KeyError(f"No TF matches a gene exactly. {message}")
        logger.warning(message)
    return names.map(spellings)
