"""COI-like barcodes for any taxon, and the FASTQ pairs that a laboratory would get from them."""

import contextlib
import hashlib
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from Bio.Data import CodonTable, IUPACData
from isal import igzip

from traplake.dna.landmarks import FRUIT_FLY
from traplake.lake.tables.common import RANKS
from traplake.sources.fasta import fasta_text, reverse_complement

Lineage = Sequence[str | None]
"""Names from the phylum down to the species."""

PRIMERS = ("CCHGAYATRGCHTTYCCHCG", "TCDGGRTGNCCRAARAAYCA")
"""BF3 and BR2, which amplify a barcode's last 418 bases."""

_CODONS = 219
_PRIMER_SITE = ("CCT", "GAT", "ATA", "GCT", "TTT", "CCT", "CGA")
_PRIMER_CODON = 73
# Codons redrawn on the branch to each rank: for the same amino acid, and for any.
_SILENT = (200, 90, 80, 70, 60, 40)
_REPLACED = (25, 8, 6, 4, 2, 1)
_ADAPTERS = ("AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT")
_BASES = np.frombuffer(b"ACGT", np.uint8)
_CODE = np.zeros(256, np.uint8)
_CODE[_BASES] = range(4)
_BATCH = 10_000


@dataclass(frozen=True)
class Protocol:
    """How libraries are made and read. The defaults resemble a NovaSeq run of BF3/BR2."""

    primers: tuple[str, str] = PRIMERS
    read_length: int = 250
    reversed_share: float = 0.0
    """Pairs whose first read starts with the reverse primer."""
    chimera_share: float = 0.02
    pcr_error: float = 5e-5
    """Substitutions per base that both mates share, so that no quality shows them."""
    longest_spacer: int = 0
    qualities: tuple[np.ndarray, np.ndarray] | None = None
    """Rows of Phred scores to draw from for each mate, at least `read_length` wide."""


def _generator(*parts: object) -> np.random.Generator:
    return np.random.default_rng(list(hashlib.sha256(repr(parts).encode()).digest()))


@cache
def _synonyms() -> dict[str, tuple[list[str], np.ndarray]]:
    """For each codon of the invertebrate mitochondrial code, its synonyms with an insect's AT bias."""
    table = CodonTable.unambiguous_dna_by_id[5].forward_table
    choices = {}
    for codon, acid in table.items():
        alike = sorted(other for other in table if table[other] == acid)
        weights = np.array([3.0 if other[2] in "AT" else 1.0 for other in alike])
        choices[codon] = (alike, weights / weights.sum())
    return choices


def _evolve(codons: Sequence[str], silent: int, replaced: int, rng: np.random.Generator) -> tuple[str, ...]:
    result, synonyms = list(codons), _synonyms()
    for at in rng.choice(_CODONS, replaced, replace=False):
        result[at] = sorted(synonyms)[rng.integers(len(synonyms))]
    for at in rng.choice(_CODONS, silent, replace=False):
        alike, weights = synonyms[result[at]]
        result[at] = alike[min(int(np.searchsorted(weights.cumsum(), rng.random())), len(alike) - 1)]
    result[_PRIMER_CODON : _PRIMER_CODON + len(_PRIMER_SITE)] = _PRIMER_SITE
    return tuple(result)


@cache
def _ancestor(lineage: tuple[str | None, ...], seed: int) -> tuple[str, ...]:
    rng = _generator(seed, lineage)
    if not lineage:
        return _evolve([""] * _CODONS, _CODONS, _CODONS, rng)
    if lineage == ("Arthropoda",):
        # A real protein, so that arthropods are recognised as such without a reference.
        codon_of = {acid: codon for codon, acid in CodonTable.unambiguous_dna_by_id[5].forward_table.items()}
        return _evolve([codon_of[acid] for acid in FRUIT_FLY], _CODONS, 0, rng)
    rank = min(len(lineage), len(RANKS)) - 1
    return _evolve(_ancestor(lineage[:-1], seed), _SILENT[rank], _REPLACED[rank], rng)


def barcode(lineage: Lineage, seed: int = 0, haplotype: int = 0) -> str:
    """A taxon's 658 bases, without stop codons. Relatives are alike; haplotypes differ by a few bases."""
    codons = _ancestor(tuple(lineage), seed)
    if haplotype:
        codons = _evolve(codons, 6, 0, _generator(seed, tuple(lineage), haplotype))
    return "A" + "".join(codons)


def amplicon(sequence: str) -> str:
    """The part of a barcode between BF3 and BR2."""
    return sequence[240:]


def write_reference(path: Path, lineages: Iterable[Lineage], seed: int = 0) -> None:
    """The barcodes of these taxa as FASTA with SINTAX headers."""

    def header(number: int, lineage: Lineage) -> str:
        names = (f"{rank[0]}:{name}" for rank, name in zip(RANKS, lineage, strict=False) if name)
        return f"REF{number};tax={','.join(names).replace(' ', '_')};"

    records = ((header(at, lineage), barcode(lineage, seed)) for at, lineage in enumerate(lineages, 1))
    path.write_text(fasta_text(records), "utf-8")


def write_library(
    first: Path,
    second: Path | None,
    amplicons: Sequence[str],
    shares: Sequence[float] | np.ndarray,
    pairs: int,
    seed: int = 0,
    protocol: Protocol | None = None,
) -> np.ndarray:
    """Write gzipped reads of these amplicons; single-end without `second`.

    Returns how many pairs came from each amplicon, which leaves out the chimeras.
    """
    protocol, rng = protocol or Protocol(), np.random.default_rng(seed)
    weights = np.asarray(shares, float) / (np.sum(shares) or 1)
    qualities = protocol.qualities or (_binned_qualities(protocol, rng), _binned_qualities(protocol, rng))
    lengths = np.array([len(sequence) for sequence in amplicons], int)
    templates = np.zeros((len(amplicons), lengths.max(initial=0)), np.uint8)
    for row, sequence in zip(templates, amplicons, strict=True):
        row[: len(sequence)] = _encode(sequence)
    truth = np.zeros(len(amplicons), int)
    with contextlib.ExitStack() as stack:
        paths = [path for path in (first, second) if path]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        outputs = [stack.enter_context(igzip.IGzipFile(path, "wb", 2, mtime=0)) for path in paths]
        for start in range(0, pairs, _BATCH):
            sources = rng.choice(len(amplicons), min(_BATCH, pairs - start), p=weights)
            molecules, chimeric = _amplify(templates, lengths, sources, weights, protocol, rng)
            truth += np.bincount(sources[~chimeric], minlength=len(amplicons))
            reads = _sequence(molecules, lengths[sources], protocol, rng)
            for mate, output in enumerate(outputs):
                scores = qualities[mate][rng.integers(len(qualities[mate]), size=len(sources))]
                output.write(_records(reads[mate], scores[:, : protocol.read_length], start, mate, rng))
    return truth


def _encode(sequence: str) -> np.ndarray:
    return _CODE[np.frombuffer(sequence.encode(), np.uint8)]


def _binned_qualities(protocol: Protocol, rng: np.random.Generator) -> np.ndarray:
    """Three quality values, worse towards the end, and much worse in some reads than in others."""
    poor = rng.lognormal(-4.2, 1.0, (2000, 1)) * np.linspace(0.5, 2.0, protocol.read_length)
    draws = rng.random(poor.shape)
    return np.select([draws < poor / 3, draws < poor], [11, 25], 37).astype(np.uint8)


def _amplify(
    templates: np.ndarray,
    lengths: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    protocol: Protocol,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    molecules = templates[sources]
    partners = rng.choice(len(templates), len(sources), p=weights)
    chimeric = (rng.random(len(sources)) < protocol.chimera_share) & (partners != sources)
    for row in np.flatnonzero(chimeric):
        shared = min(lengths[sources[row]], lengths[partners[row]])
        cut = rng.integers(shared // 10, shared - shared // 10)
        molecules[row, :cut] = templates[partners[row], :cut]
    flat = molecules.reshape(-1)
    places = rng.integers(flat.size, size=rng.binomial(flat.size, protocol.pcr_error))
    # Polymerases make mostly transitions, which flip the second bit of a base's code.
    flat[places] ^= rng.choice(np.array([2, 1, 3], np.uint8), len(places), p=[0.8, 0.1, 0.1])
    return molecules, chimeric


def _primer_copies(primer: str, count: int, rng: np.random.Generator) -> np.ndarray:
    copies = np.zeros((count, len(primer)), np.uint8)
    for at, letter in enumerate(primer):
        copies[:, at] = rng.choice(_encode(IUPACData.ambiguous_dna_values[letter]), count)
    return copies


def _sequence(
    molecules: np.ndarray, lengths: np.ndarray, protocol: Protocol, rng: np.random.Generator
) -> np.ndarray:
    """Both mates without errors. Past a short molecule come the adapter, then dark cycles read as G."""
    reads = np.full((2, len(molecules), protocol.read_length), 2, np.uint8)
    spacers = rng.integers(protocol.longest_spacer + 1, size=(2, len(molecules)))
    flipped = rng.random(len(molecules)) < protocol.reversed_share
    choices = range(protocol.longest_spacer + 1)
    for length, before, after in itertools.product(np.unique(lengths), choices, choices):
        rows = np.flatnonzero((lengths == length) & (spacers[0] == before) & (spacers[1] == after))
        left = _primer_copies("N" * before + protocol.primers[0], len(rows), rng)
        right = _primer_copies(reverse_complement(protocol.primers[1]) + "N" * after, len(rows), rng)
        strand = np.hstack([left, molecules[rows, :length], right])
        strand = np.where(flipped[rows, None], 3 - strand[:, ::-1], strand)
        for mate, bases in enumerate((strand, 3 - strand[:, ::-1])):
            adapter = np.tile(_encode(_ADAPTERS[mate]), (len(rows), 1))
            read = np.hstack([bases, adapter])[:, : protocol.read_length]
            reads[mate, rows, : read.shape[1]] = read
    return reads


def _records(reads: np.ndarray, scores: np.ndarray, start: int, mate: int, rng: np.random.Generator) -> bytes:
    """FASTQ in which each base is wrong as often as its quality says."""
    chances = np.minimum(10 ** (np.arange(94) / -10), 0.75).astype(np.float32)
    wrong = rng.random(reads.shape, np.float32) < chances[scores]
    reads[wrong] ^= rng.integers(1, 4, int(wrong.sum()), np.uint8)

    def column(text: str) -> np.ndarray:
        return np.frombuffer(text.encode(), np.uint8).reshape(len(reads), -1)

    numbers = range(start, start + len(reads))
    names = column("".join(f"@SIM:1:FLOWCELL:1:1101:{number:09d} {mate + 1}:N:0:1\n" for number in numbers))
    parts = [names, _BASES[reads], column("\n+\n" * len(reads)), scores + 33, column("\n" * len(reads))]
    return np.hstack(parts).tobytes()
