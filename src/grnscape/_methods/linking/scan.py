"""Scanning both strands of many sequences for many motifs.

Scores are log2 odds against uniform bases, in whole hundredths of a bit, so that they and their p-values are exact.
A match is scored by its *shortfall* from the motif's best score. Shortfalls of four bases at a time are tabulated with
the motifs side by side, so one position of a sequence costs a few vector additions for a whole panel of motifs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from grnscape._core.compile import compiled
from grnscape._core.memory import blocks
from grnscape._core.tasks import run_tasks
from grnscape._io.motifs import BASES

PSEUDOCOUNT = 0.8  # for each position, spread over the four bases
STEPS_PER_BIT = 100
WORD = 4  # bases looked up at once
UNKNOWN = len(BASES)  # the code of N and any other letter, which no match may cover
LETTERS = UNKNOWN + 1
MOTIFS_PER_PANEL = 64
SEQUENCES_PER_TASK = 500

CODES = np.full(256, UNKNOWN, np.uint8)
CODES[list(BASES.encode())] = CODES[list(BASES.lower().encode())] = range(len(BASES))


class Panel(NamedTuple):
    """Motifs of like width, ready to scan."""

    motifs: np.ndarray  # positions in the list of all motifs
    best: np.ndarray  # each motif's best score
    allowed: np.ndarray  # the largest shortfall of a match
    table: np.ndarray  # place in the motif × word × (motif, strand): shortfalls


def log_odds(counts: np.ndarray) -> np.ndarray:
    """Return positions × bases, in steps."""
    frequencies = (counts + PSEUDOCOUNT / len(BASES)) / (counts.sum(axis=1, keepdims=True) + PSEUDOCOUNT)
    return np.rint(STEPS_PER_BIT * np.log2(frequencies * len(BASES))).astype(np.int64)


def allowed_shortfall(shortfalls: np.ndarray, pvalue: float) -> int:
    """Return the largest shortfall that random bases stay within with probability ≤ `pvalue`.

    It is at least 0: a short motif's best word is a match, though chance alone gives it more often than `pvalue`.
    """
    chance = np.ones(1)
    for position in shortfalls:
        before, chance = chance / len(BASES), np.zeros(len(chance) + position.max())
        for shortfall in position:
            chance[shortfall : shortfall + len(before)] += before
    return max(int(np.searchsorted(np.cumsum(chance), pvalue, side="right")) - 1, 0)


def scan(sequences: Sequence[bytes], motifs: Sequence[np.ndarray], pvalue: float, n_jobs: int | None) -> pd.DataFrame:
    """Return ``sequence``, ``motif`` (both positions) and the best ``score`` in bits, for each pair with a match."""
    by_width = np.argsort([len(counts) for counts in motifs], kind="stable")
    panels = [_panel(by_width[part], motifs, pvalue) for part in blocks(len(motifs), MOTIFS_PER_PANEL)]
    gap = b"N" * WORD * (len(panels[-1].table) + 1)

    def scan_part(part: slice) -> pd.DataFrame:
        lengths = np.array([len(sequence) for sequence in sequences[part]])
        ends = np.cumsum(lengths + len(gap)) - len(gap)
        words = _words(CODES[np.frombuffer(gap.join([*sequences[part], b""]), np.uint8)])
        hits = []
        for panel in panels:
            least = _least_shortfalls(words, ends - lengths, ends, panel.table).reshape(len(ends), -1, 2).min(axis=2)
            sequence, motif = np.nonzero(least <= panel.allowed)
            hits.append([part.start + sequence, panel.motifs[motif], panel.best[motif] - least[sequence, motif]])
        return pd.DataFrame(np.hstack(hits).T.astype(np.int32), columns=["sequence", "motif", "score"])

    parts = blocks(len(sequences), SEQUENCES_PER_TASK)
    hits = pd.concat(run_tasks(scan_part, parts, n_jobs=n_jobs, label="Scanning for motifs"), ignore_index=True)
    return hits.assign(score=(hits["score"] / STEPS_PER_BIT).astype(np.float32))


def _panel(chosen: np.ndarray, motifs: Sequence[np.ndarray], pvalue: float) -> Panel:
    scores = [log_odds(motifs[motif]) for motif in chosen]
    n_words = -(-max(map(len, scores)) // WORD)
    shortfalls = np.zeros((n_words * WORD, LETTERS, len(chosen), 2), np.int32)  # past a motif's end, any letter is free
    allowed = np.empty(len(chosen), np.int32)
    for motif, score in enumerate(scores):
        forward = score.max(axis=1, keepdims=True) - score
        allowed[motif] = allowed_shortfall(forward, pvalue)
        shortfalls[: len(score), :UNKNOWN, motif] = np.stack([forward, forward[::-1, ::-1]], axis=-1)
        shortfalls[: len(score), UNKNOWN, motif] = allowed[motif] + 1
    letters = np.indices([LETTERS] * WORD).reshape(WORD, -1)
    table = np.sum([shortfalls[place::WORD][:, letters[place]] for place in range(WORD)], axis=0, dtype=np.int32)
    table = np.minimum(table, allowed[:, None] + 1)  # still a miss, and the sums now fit a narrow type
    narrow = np.promote_types(np.min_scalar_type(n_words * int(table.max())), np.uint16)
    best = np.array([score.max(axis=1).sum() for score in scores])
    return Panel(chosen, best, allowed, np.ascontiguousarray(table.reshape(n_words, LETTERS**WORD, -1), narrow))


def _words(codes: np.ndarray) -> np.ndarray:
    """Return the number of the word that starts at each position."""
    return np.convolve(codes, LETTERS ** np.arange(WORD), mode="valid").astype(np.uint16)


@compiled()
def _least_shortfalls(words: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Return sequences × columns of `table`: the least shortfall at any position."""
    n_words, _, n_columns = table.shape
    least = np.full((len(starts), n_columns), np.iinfo(table.dtype).max, table.dtype)
    total = np.zeros(n_columns, table.dtype)
    for sequence in range(len(starts)):
        for position in range(starts[sequence], ends[sequence]):
            for place in range(n_words):
                word = words[position + WORD * place]
                for column in range(n_columns):
                    total[column] += table[place, word, column]
            for column in range(n_columns):
                least[sequence, column] = min(least[sequence, column], total[column])
                total[column] = 0
    return least
