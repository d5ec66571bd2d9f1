"""What a translation shows without any reference: direction, stop codons, and the kind of organism."""

import itertools
from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl
from Bio.Data.CodonTable import unambiguous_dna_by_id

from traplake.dna.alignment import DNA, PROTEIN, UNKNOWN, compare, other_strand, starts_of
from traplake.dna.landmarks import ARTHROPODS, LANDMARKS, UNCLEAR

_GROUPS = np.array([group for group, _ in LANDMARKS])
_COI_IDENTITY = 0.4
_OUTSIDER_IDENTITY, _OUTSIDER_LEAD = 0.75, 0.06


@cache
def _codons(genetic_code: int) -> np.ndarray:
    """The amino acid of each three bases, where 4 stands for an unknown base."""
    acids = unambiguous_dna_by_id[genetic_code].forward_table
    codons = map("".join, itertools.product("ACGTN", repeat=3))
    return PROTEIN.encode("".join("?" if "N" in codon else acids.get(codon, "*") for codon in codons))


def read_proteins(sequences: Sequence[str], genetic_code: int = 5) -> pl.DataFrame:
    """For each sequence: the group that it `resembles` (null if it is not COI), `reversed`, and `stops`.

    Stop codons are counted in the frame that reads as COI, or else in the frame that has the fewest.
    """
    forward = DNA.matrix([f"{sequence}NNN" for sequence in sequences])
    width = max(0, forward.shape[1] - 2) // 3
    frames = np.empty((len(forward), 6, width), np.uint8)
    for strand, bases in enumerate((forward, other_strand(forward))):
        bases = bases.clip(max=4)
        for shift in range(3):
            first, second, third = (bases[:, shift + at :: 3][:, :width] for at in range(3))
            frames[:, 3 * strand + shift] = _codons(genetic_code)[25 * first + 5 * second + third]
    rows = np.arange(len(frames))
    best = _identities(frames.reshape(6 * len(frames), width), 2).max(axis=1).reshape(-1, 6).argmax(axis=1)
    identities = _identities(frames[rows, best], len(LANDMARKS))
    nearest = identities.max(axis=1)
    lead = nearest - identities[:, _GROUPS == ARTHROPODS].max(axis=1)
    is_coi = (nearest >= _COI_IDENTITY) & ((frames[rows, best] != UNKNOWN).sum(axis=1) >= 20)
    outsider = np.where(nearest >= _OUTSIDER_IDENTITY, _GROUPS[identities.argmax(axis=1)], UNCLEAR)
    stops = (frames == PROTEIN.letters.index("*")).sum(axis=2)
    groups = pl.Series(np.where(lead < _OUTSIDER_LEAD, ARTHROPODS, outsider), dtype=pl.String)
    return pl.DataFrame(
        {
            "resembles": groups.set(pl.Series(~is_coi), None),
            "reversed": is_coi & (best >= 3),
            "stops": np.where(is_coi, stops[rows, best], stops[:, :3].min(axis=1)),
        }
    )


def _identities(proteins: np.ndarray, landmarks: int) -> np.ndarray:
    targets = [protein for _, protein in LANDMARKS]
    pairs = np.tile(np.arange(landmarks), (len(proteins), 1))
    starts = starts_of([len(protein) for protein in targets])
    return compare(proteins, PROTEIN.encode("".join(targets)), starts, pairs, PROTEIN)[0]
