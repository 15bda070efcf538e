"""Networks, as the field's tools write them."""

import re

import numpy as np
import pandas as pd

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._io.tables.columns import GENE, TF, Table, find, load_table, plain, take
from grnscape._io.tables.values import NUMBER, YES, as_flags, as_numbers, as_text

SYMBOLS = {"source": "sourcegenesymbol regulatorsymbol tfsymbol", "target": "targetgenesymbol targetsymbol"}  # OmniPath
ENDS = {
    "source": f"source {TF} from gene1 node1 fromnode",
    "target": f"target targetgene gene to gene2 node2 tonode tg {GENE}",
}
REGULONS = {"targets": "targetgenes", "enrichment": "nes"}  # pySCENIC's ctx
BASE_GRN = {"peak": "peakid", "gene": "geneshortname"}  # CellOracle, with a column for each TF

NAME = rf"(?!{NUMBER}\s)\S+"
UNHEADED = {
    rf"{NAME}\t{NAME}\t(Activation|Repression|Unknown)\s": "source target mode pmid",  # TRRUST
    rf"{NAME}\t{NAME}\t{NUMBER}\n": "source target weight",  # GRNBoost2 and GENIE3
    rf"\d+\t{NAME}\t{NAME}\t{NUMBER}\n": "id source target weight",  # the same with row numbers
    rf"({NAME})\t{NAME}\n(.*\n)*\1\t": "source target",  # a header's first word would not come again
}
TARGET_AND_WEIGHT = re.compile(rf"""(['"])(.+?)\1\)?, (?:np\.\w+\()?({NUMBER})""")  # ('SOX2', 1.5)

WEIGHT = "weight importance edgeweight coefmean combinedscore combinedconfidences mi"
LIKE_A_WEIGHT = re.compile(r"weight|importance|coef|corr|strength|^(mor|cor|rho|r|beta|estimate|value)$")
MAYBE_A_WEIGHT = re.compile(r"score|confidence")  # as often a motif's score, a rank or a p-value
NO_WEIGHT = re.compile(
    r"^(|(log)?[pq]|id|index|unnamed\d*|is.*|consensus.*|directed|sign|regulation)$|[pq]val|padj|fdr|pmid"
)
DECIDES_EDGES = {"graph": lambda weights: weights.abs().nunique() > 1, "prior": lambda weights: (weights == 0).any()}

MODES = {  # TRRUST, pySCENIC and OmniPath
    "mode": "sign regulation mode effect interaction type",
    "up": "isstimulation",
    "down": "isinhibition",
}
UP, DOWN = r"(activat|stimulat|up|positive).*|\+|\+?1(\.0)?", r"(repress|inhibit|down|negative).*|[-−](1(\.0)?)?"


def read_edges(table: Table, argument: str, *, directions: bool = False) -> pd.DataFrame:
    """Return an edge table as ``source``, ``target``, any ``weight`` and, with `directions`, any ``directed``."""
    table, layout = load_table(table, argument, [SYMBOLS, ENDS, REGULONS, BASE_GRN], "source and target", UNHEADED)
    if layout is REGULONS:
        return _unpack_regulons(table, argument)
    if layout is BASE_GRN:
        return unpack_base_grn(table, argument, "gene").set_axis(["source", "target"], axis=1)
    leftmost = min(find(table.columns, layout["source"]))  # after a column of TFs, "source" names the database
    ends = {**layout, "source": plain(table.columns[leftmost])}
    optional = _choose_weight(table, argument) | ({"directed": "directed isdirected"} if directions else {})
    edges = take(table, argument, ends, optional | MODES)
    if "weight" in edges:
        edges["weight"] = as_numbers(edges["weight"], argument)
    if (represses := _represses(edges)).any():
        weights = edges.get("weight", 1.0)
        edges["weight"] = weights if np.min(weights) < 0 else np.where(represses, -weights, weights)
    if "directed" in edges:
        edges["directed"] = as_flags(edges["directed"], argument, blank=True)
    return edges.filter(["source", "target", "weight", "directed"])


def unpack_base_grn(table: pd.DataFrame, argument: str, end: str) -> pd.DataFrame:
    """Return ``tf`` and `end`, a column of `BASE_GRN`, for each motif that CellOracle's table marks."""
    names = as_text(table.iloc[:, find(table.columns, BASE_GRN[end])[0]]).to_numpy()
    tfs = table.iloc[:, max(find(table.columns, " ".join(BASE_GRN.values()))) + 1 :]
    marked = {tf: pd.unique(names[pd.to_numeric(marks, errors="coerce") > 0]) for tf, marks in tfs.items()}
    if not (pairs := [(str(tf), name) for tf, found in marked.items() for name in found]):
        raise ValueError(f"`{argument}` has CellOracle's peaks and genes, but no TF. Pass its base GRN.")
    return pd.DataFrame(pairs, columns=["tf", end])


def _unpack_regulons(table: pd.DataFrame, argument: str) -> pd.DataFrame:
    tfs, targets = table.iloc[:, [*find(table.columns, TF), 0][0]], table.iloc[:, find(table, REGULONS["targets"])[0]]
    rows = [
        (tf, target, float(weight))
        for tf, listed in zip(as_text(tfs), targets, strict=True)
        for _, target, weight in TARGET_AND_WEIGHT.findall(str(listed))
    ]
    if not rows:
        raise ValueError(f"`{argument}` has no targets like [('SOX2', 1.5)] under TargetGenes, as pySCENIC writes.")
    edges = pd.DataFrame(rows, columns=["source", "target", "weight"])
    return edges.groupby(["source", "target"], sort=False, as_index=False).max()


def _represses(edges: pd.DataFrame) -> pd.Series:
    """Whether more of a pair's rows say that it represses than that it activates."""
    if edges.columns.intersection([*MODES]).empty:
        return pd.Series(False, edges.index)
    mode, up, down = (column.str.casefold() for _, column in edges.reindex(columns=[*MODES], fill_value="").items())
    votes = (mode.str.fullmatch(UP) | up.isin(YES)).astype(int) - (mode.str.fullmatch(DOWN) | down.isin(YES))
    return votes.groupby([edges["source"], edges["target"]]).transform("sum") < 0


def _choose_weight(table: pd.DataFrame, argument: str) -> dict[str, str]:
    """Return the column of weights. A doubtful one is refused only if it would decide which edges count."""
    if argument not in DECIDES_EDGES or find(table.columns, WEIGHT):
        return {"weight": WEIGHT}
    columns = (column.astype(str) for name, column in table.items() if not NO_WEIGHT.search(plain(name)))
    numbers = {column.name: pd.to_numeric(column.str.replace(",", "."), errors="coerce") for column in columns}
    numbers = {name: column for name, column in numbers.items() if column.notna().mean() > 0.5}
    named = [name for name in numbers if LIKE_A_WEIGHT.search(plain(name)) or MAYBE_A_WEIGHT.search(plain(name))]
    if len(named) == 1 and LIKE_A_WEIGHT.search(plain(named[0])):
        return {"weight": plain(named[0])}
    if any(DECIDES_EDGES[argument](numbers[name]) for name in named):
        raise ValueError(
            f"`{argument}` has {show(named)}, which may or may not hold weights. Rename the column whose size is an "
            "edge's strength to 'weight', or keep only the source and target."
        )
    if unused := [name for name, column in numbers.items() if column.nunique() > 1]:
        logger.warning(
            "`%s` is read without weights. If one of %s holds them, name it 'weight'.", argument, show(unused)
        )
    return {}
