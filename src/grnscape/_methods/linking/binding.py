"""From each kind of input that `pp.link_motifs` takes to links, named as in the data."""

import logging
import os

import pandas as pd
from anndata import AnnData

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._io.fasta import read_sequences
from grnscape._io.motif_names import MotifNames, read_motif_names, split_dimer
from grnscape._io.motifs import Motif
from grnscape._io.tables.columns import PEAK, TF, Table, load_table, take
from grnscape._io.tables.edges import BASE_GRN, unpack_base_grn
from grnscape._methods.linking.peaks import match_genes, match_links, peak_intervals

READY = {"peak": PEAK, "tf": f"{TF} source"}
OTHER_NAMES = "If the motifs are not named after genes, as in HOCOMOCO and HOMER, pass `motif_names`."


def link_table(table: Table, rna: AnnData, atac: AnnData, ignore_case: bool) -> tuple[pd.DataFrame, pd.Series]:
    """Return ready links (``peak``, ``tf`` and maybe ``motif``), and the TFs that the table covers."""
    table, layout = load_table(table, "table", [READY, BASE_GRN], "peak and tf")
    if layout is BASE_GRN:
        table = unpack_base_grn(table, "table", "peak")
    links = take(table, "table", READY, {"motif": "motif motifid"})
    partners = {name: [name] if name in rna.var_names else split_dimer(name) for name in links["tf"].unique()}
    links = links.assign(tf=links["tf"].map(partners)).explode("tf", ignore_index=True)
    tfs = _match_tfs(links["tf"], rna, "table", ignore_case)
    return match_links(links, tfs, atac, "table"), tfs


def motif_owners(
    motifs: list[Motif], names: MotifNames | None, rna: AnnData, ignore_case: bool, released: bool
) -> pd.Series:
    """Return the TFs of the RNA that each motif stands for, indexed by the motif's position."""
    genes = {} if names is None else read_motif_names(names, rna.var_names)
    if names is not None and not any(name in genes for motif in motifs for name in (motif.name, *motif.tfs)):
        raise KeyError(f"`motif_names` has {show(genes, 2)}, and none of the motifs, such as {motifs[0].name!r}.")
    owners = [genes.get(motif.name) or [gene for tf in motif.tfs for gene in genes.get(tf, [tf])] for motif in motifs]
    named, remedy = pd.Series(owners, name="tf").explode(), OTHER_NAMES if names is None and not released else ""
    try:
        tfs = _match_tfs(named, rna, "motifs", ignore_case)
    except KeyError as error:
        raise KeyError(f"{error.args[0]} {remedy}".strip()) from None
    if len(lost := named[tfs.isna()].unique()):
        summary = f"`motifs`: {len(lost)} of {named.nunique()} TFs are not in the data: {show(lost)}. {remedy}"
        logger.log(logging.INFO if released else logging.WARNING, summary.strip())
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
