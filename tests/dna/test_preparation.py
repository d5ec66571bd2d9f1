import gzip
import random

import pytest

from tests.dna.lab import FORWARD, REVERSE, A, B, changed, fastq, pair, write_pairs
from traplake.dna import primers
from traplake.sources.fasta import reverse_complement


def degenerate(primer, rng):
    return "".join(rng.choice(primers.ambiguous_dna_values[letter]) for letter in primer)


def test_swapped_mates_give_one_variant_with_all_the_reads(reads, denoise):
    write_pairs(reads, "S", [pair(A), pair(A)[::-1]] * 50)
    table, libraries = denoise("--primers", "BF3,BR2")
    assert table == {"S": {A: 100}}
    assert libraries["S"]["reversed_reads"] == 50


def test_spacers_and_primers_that_lack_a_base(reads, denoise):
    starts = [
        FORWARD,
        "A" + FORWARD,
        "TGA" + FORWARD,
        "ACGTTGCA" + FORWARD,
        FORWARD[1:],
        FORWARD[:3] + FORWARD[4:],
    ]
    write_pairs(reads, "S", [pair(A, (start, "GT" + REVERSE)) for start in starts] * 10)
    assert denoise("--primers", "BF3,BR2")[0] == {"S": {A: 60}}


@pytest.mark.parametrize(
    "names", ["BF3,BR2", "BF2,BR2", "Ill_B_F,Fol-degen-rev", "mlCOIintF,jgHCO2198", "fwhF2,fwhR2n"]
)
def test_primers_are_recognised(reads, denoise, names):
    rng, given = random.Random(0), primers.parse_primers(names)
    insert = "TCG" + A[:200]
    write_pairs(reads, "S", [pair(insert, [degenerate(primer, rng) for primer in given]) for _ in range(100)])
    table, libraries = denoise()
    assert table == {"S": {insert: 100}}
    assert libraries["S"]["primers"] == ",".join(given)


def test_wrong_primers_are_refused_by_name(reads, cli, tmp_path):
    write_pairs(reads, "S", [pair(A)] * 200)
    error = cli("denoise", reads, "--primers", "fwhF2,fwhR2n", "--out", tmp_path / "out", code=1).err
    assert "S_R1.fastq.gz" in error and "BF3,BR2" in error
    assert "BF3" in cli("denoise", reads, "--primers", "BF9,BR2", "--out", tmp_path / "out", code=2).err


def test_unknown_degenerate_primers_are_not_left_on(reads, cli, tmp_path, denoise):
    rng, given = random.Random(0), ("ACNGGNTTYCCNAARGGNTA", "TTNGGYCCNATRCANGGTTC")
    write_pairs(reads, "S", [pair(A, [degenerate(primer, rng) for primer in given]) for _ in range(200)])
    assert "--primers" in cli("denoise", reads, "--out", tmp_path / "out", code=1).err
    assert denoise("--primers", ",".join(given))[0] == {"S": {A: 200}}


def test_reads_through_a_short_amplicon_into_adapter_and_darkness(reads, denoise):
    write_pairs(reads, "S", [pair(A[:length]) for length in (157, 220, 418, 30)] * 10)
    table, libraries = denoise()
    assert set(table["S"]) <= {A, A[:157], A[:220]} and sum(table["S"].values()) == 30
    assert libraries["S"]["too_short"] == 10


@pytest.mark.parametrize("mates", [(1, 2), (1,)])
def test_poly_g_is_dropped_and_counted(reads, denoise, mates):
    dark = tuple(read[:60].ljust(250, "G") for read in pair(B))
    write_pairs(reads, "S", [pair(A)] * 50 + [dark] * 30, mates)
    table, libraries = denoise("--primers", "BF3,BR2")
    assert list(table["S"].values()) == [50]
    assert libraries["S"]["poly_g"] == 30


def test_the_surer_mate_decides_in_the_overlap(reads, denoise):
    first, second = pair(A)
    wrong = first[:20] + changed(A, 70)[:230]
    reads.mkdir()
    (reads / "S_R1.fq").write_bytes(fastq([wrong] * 20, ["F" * 230 + "," + "F" * 19] * 20))
    (reads / "S_R2.fq").write_bytes(fastq([second] * 20))
    assert wrong[230] != first[230]
    assert denoise()[0] == {"S": {A: 20}}


def test_every_loss_is_counted(reads, denoise):
    first, second = pair(A)
    odd = [
        (B[:250], second),
        (first, pair(B[200:] + B[:200])[1]),
        (first[:99] + "N" + first[100:], second),
        (first * 5, second),
    ]
    write_pairs(reads, "S", [pair(A)] * 20 + odd + [pair(B)])
    fate = denoise("--primers", "BF3,BR2")[1]["S"]
    reasons = ("no_primer", "unmerged", "low_quality", "too_long", "unconfirmed")
    assert [fate[name] for name in ("raw_reads", "denoised_reads", *reasons)] == [25, 20, 1, 1, 1, 1, 1]


def test_single_end_reads_are_cut_to_one_length_whatever_the_spacer(reads, denoise):
    write_pairs(reads, "S", [pair(A, (spacer + FORWARD, REVERSE)) for spacer in ("", "T", "GAT")] * 10, [1])
    write_pairs(reads, "T", [pair(A, cycles=251)] * 10 + [pair(B)[::-1]] * 5, [1])
    assert denoise("--primers", "BF3,BR2")[0] == {"S": {A[:220]: 30}, "T": {A[:220]: 10, B[-220:]: 5}}


def test_reads_that_are_already_merged(reads, denoise):
    whole = FORWARD + A + reverse_complement(REVERSE)
    write_pairs(reads, "S", [(whole,), (reverse_complement(whole),)] * 10, [1])
    assert denoise("--primers", "BF3,BR2")[0] == {"S": {A: 20}}


@pytest.mark.parametrize("options", [(), ("--primers", "BF3,BR2")])
def test_reads_whose_primers_are_already_cut(reads, denoise, options):
    bare = tuple(read[20:] for read in pair(A))
    write_pairs(reads, "S", [bare, bare[::-1]] * 100)
    write_pairs(reads, "T", [bare[::-1]] * 10)
    assert denoise(*options)[0] == {"S": {A: 200}, "T": {A: 10}}


def test_files_as_editors_and_tools_save_them(reads, denoise):
    reads.mkdir()
    first, second = (fastq([read] * 10) for read in pair(A))
    (reads / "S_1.FASTQ").write_bytes(b"\xef\xbb\xbf" + first.replace(b"\n", b"\r\n") + b"\r\n")
    halves = second.replace(pair(A)[1].encode(), pair(A)[1].lower().encode()).rstrip().partition(b"@read5")
    (reads / "S_2.fq.gz").write_bytes(gzip.compress(halves[0]) + gzip.compress(b"".join(halves[1:])))
    assert denoise()[0] == {"S": {A: 10}}
