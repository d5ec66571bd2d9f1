import gzip
import random

import numpy as np
import pytest

from tests.dna import lab
from tests.dna.lab import A, B, C, D, changed, pair, write_libraries, write_pairs
from traplake import limits
from traplake.dna import denoising, library
from traplake.errors import DataError
from traplake.lake.executor import execute
from traplake.simulate import reads as simulated
from traplake.sources.fasta import sequence_id


def simulate(folder, name, amplicons, shares, pairs, seed=0):
    files = [folder / f"{name}_R{mate}.fastq.gz" for mate in (1, 2)]
    return simulated.write_library(
        *files, amplicons, shares, pairs, seed, simulated.Protocol(chimera_share=0.05)
    )


def test_two_variants_one_base_apart_under_binned_qualities(reads, denoise):
    truth = simulate(reads, "S", [A, changed(A, 40)], [0.97, 0.03], 3000)
    table = denoise()[0]["S"]
    assert set(table) == {A, changed(A, 40)}
    assert table[changed(A, 40)] == pytest.approx(truth[1], rel=0.15)


def test_a_long_tail_is_found_exactly_on_any_number_of_cores_and_in_any_batches(reads, denoise, monkeypatch):
    amplicons = [
        simulated.amplicon(simulated.barcode(each, haplotype=n)) for each in lab.LINEAGES for n in range(3)
    ]
    shares = np.random.default_rng(0).lognormal(0, 1.5, len(amplicons))
    truths = {name: simulate(reads, name, amplicons, shares, 10_000, seed) for seed, name in enumerate("ST")}
    table, fates = denoise()
    for name, truth in truths.items():
        assert (
            {each for each, count in zip(amplicons, truth, strict=True) if count > 8}
            <= set(table[name])
            <= set(amplicons)
        )
        losses = sum(
            fates[name].get(reason, 0)
            for reason in ("chimera", "unconfirmed", "no_primer", "unmerged", "low_quality")
        )
        assert sum(table[name].values()) + losses == 10_000
    monkeypatch.setattr(denoising, "execute", lambda function, calls: execute(function, calls, threads=1))
    assert denoise()[0] == table
    monkeypatch.setattr(library.Tally, "has_room", lambda *_: False)
    assert {name: set(found) for name, found in denoise()[0].items()} == {
        name: set(found) for name, found in table.items()
    }


def test_errors_join_their_parent_and_chimeras_go(reads, denoise):
    slipped = A[:200] + A[201:]
    chimeras = {A[:150] + B[150:]: 20, changed(B[:300] + A[300:], 10): 3, A[:260] + C[260:]: 2}
    write_libraries(reads, {"S": {A: 900, B: 500, changed(A, 9): 2, slipped: 3, D: 2, **chimeras}})
    table, fates = denoise()
    assert table == {"S": {A: 905, B: 500, D: 2}}
    assert fates["S"]["chimera"] == 25


def test_a_haplotype_between_two_others_is_no_chimera(reads, denoise):
    counts = {A: 1000, changed(A, 60, 70): 600, changed(A, 60): 200}
    write_libraries(reads, {"S": counts})
    assert denoise()[0] == {"S": counts}


def test_replicates_and_other_samples_vouch_for_rare_variants(reads, denoise):
    near = changed(A, 50)
    rare = {"S_Rep1": {A: 100, near: 3, B: 1, C: 1}, "S_Rep2": {A: 100, near: 3, D: 1}}
    write_libraries(reads, {**rare, "T": {B: 50}, "U": {A: 10, D: 1}})
    assert denoise()[0] == {"S": {A: 200, near: 6, B: 1, D: 1}, "T": {B: 50}, "U": {A: 10, D: 1}}


def test_ids_are_the_md5_of_the_sequence(reads, denoise, tmp_path):
    write_libraries(reads, {"S": {B: 5, A: 9}})
    denoise()
    assert (
        tmp_path / "out/variants.fasta"
    ).read_text() == f">{sequence_id(A)}\n{A}\n>{sequence_id(B)}\n{B}\n"


def test_an_empty_library_is_shown_as_empty_and_gets_no_zeros(reads, denoise):
    write_libraries(reads, {"S": {A: 20}, "T": {}})
    (reads / "T_R2.fastq.gz").write_bytes(b"")
    table, fates = denoise()
    assert table == {"S": {A: 20}}
    assert fates["T"]["status"] == "empty"


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: gzip.compress(text)[:-60], "cut short"),
        (lambda text: gzip.compress(text)[:40] + bytes(30) + gzip.compress(text)[70:], "damaged"),
        (lambda text: gzip.compress(text[:-300]), "record 20"),
        (lambda text: gzip.compress(text[: text.index(b"@read12")]), "fewer reads"),
        (lambda text: gzip.compress(text.replace(b"@read17\n", b"@read18\n")), "not mates"),
        (lambda text: gzip.compress(b">read\nACGT\n"), "not FASTQ"),
        (lambda text: gzip.compress(b"@" + b"A" * 3 * limits.FASTQ_RECORD_BYTES), "over the limit"),
        (None, "no file of second reads"),
    ],
)
def test_a_bad_file_is_named_and_the_other_samples_are_written(reads, cli, tmp_path, damage, words):
    write_libraries(reads, {"Good": {A: 20}, "Bad": {A: 20}})
    path = reads / "Bad_R2.fastq.gz"
    path.write_bytes(damage(gzip.decompress(path.read_bytes()))) if damage else path.unlink()
    (error,) = cli("denoise", reads, "--out", tmp_path / "out", code=1).err.splitlines()
    assert words in error and "Bad_R" in error
    assert lab.denoised(tmp_path / "out") == {"Good": {A: 20}}


def test_check_refuses_an_endless_record_by_name(reads, cli, tmp_path):
    reads.mkdir()
    (reads / "Long_R1.fastq.gz").write_bytes(gzip.compress(b"@a\n" + b"A" * 3 * limits.FASTQ_RECORD_BYTES))
    cli("init", tmp_path / "study", "--reads", reads)
    said = cli("check", tmp_path / "study", code=1)
    assert "Long_R1.fastq.gz: record 1 is over the limit" in said.out + said.err


def test_mangled_files_give_a_message_or_account_for_every_read(reads):
    rng = random.Random(0)
    pairs = [
        pair(each[: rng.choice([418, 100, 20])], cycles=rng.choice([250, 64, 300])) for each in [A, B] * 6
    ]
    write_pairs(reads, "S", pairs)
    texts = [gzip.decompress((reads / f"S_R{mate}.fastq.gz").read_bytes()) for mate in (1, 2)]
    paths, read = [reads / "1.fq", reads / "2.fq"], 0
    for _ in range(150):
        for path, text in zip(paths, map(bytearray, texts), strict=True):
            for _ in range(rng.randrange(4)):
                at = rng.randrange(len(text))
                text[at : at + rng.choice([1, 1, 1, 1, 0, 300])] = bytes([rng.choice(b"ACGTN\n\r@+\0\xff#")])
            path.write_bytes(text)
        mates = rng.choice([1, 2])
        try:
            found, notes = library.denoise_library(list(map(str, paths[:mates])), bytes([mates]), None)
        except DataError as error:
            assert ".fq" in str(error)
        else:
            read += 1
            assert found["reads"].sum() + sum(notes["losses"].values()) == notes["raw_reads"]
    assert 20 < read < 140
