"""Small libraries with exactly known reads, and the DNA steps run on them."""

import gzip
import itertools
from pathlib import Path

import polars as pl

from traplake.assets import FLOW
from traplake.lake.run import open_run
from traplake.lake.step import read_record
from traplake.lake.tables.dna import VARIANTS
from traplake.simulate import reads
from traplake.sources.fasta import read_fasta, reverse_complement
from traplake.study import Study
from traplake.study_file import create_study

FORWARD, REVERSE = "CCAGATATAGCTTTTCCACG", "TCAGGATGTCCGAAGAATCA"
ADAPTER = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC"
LINEAGES = [
    ("Arthropoda", "Insecta", order, family, genus, f"{genus} {epithet}")
    for order, family, genus in (
        ("Diptera", "Sciaridae", "Bradysia"),
        ("Diptera", "Phoridae", "Megaselia"),
        ("Coleoptera", "Staphylinidae", "Atheta"),
        ("Orthoptera", "Gryllidae", "Gryllus"),
    )
    for epithet in ("prima", "secunda")
]
BARCODES = [reads.barcode(lineage) for lineage in LINEAGES]
A, A2, B, B2, C, C2, D, D2 = AMPLICONS = [reads.amplicon(barcode) for barcode in BARCODES]


def changed(sequence, *codons):
    """A silent or harmless change at the last base of each of these codons: none makes a stop."""
    bases = list(sequence)
    for codon in codons:
        bases[3 * codon] = "T" if bases[3 * codon] == "C" else "C"
    return "".join(bases)


def pair(amplicon, primers=(FORWARD, REVERSE), cycles=250):
    molecule = primers[0] + amplicon + reverse_complement(primers[1])
    return tuple(
        (strand + ADAPTER).ljust(cycles, "G")[:cycles] for strand in (molecule, reverse_complement(molecule))
    )


def fastq(sequences, qualities=None):
    qualities = qualities or ["F" * len(sequence) for sequence in sequences]
    records = enumerate(zip(sequences, qualities, strict=True))
    return "".join(f"@read{at}\n{sequence}\n+\n{quality}\n" for at, (sequence, quality) in records).encode()


def write_pairs(folder, name, pairs, mates=(1, 2)):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for mate in mates:
        content = fastq([each[mate - 1] for each in pairs])
        Path(folder, f"{name}_R{mate}.fastq.gz").write_bytes(gzip.compress(content, 1, mtime=0))


def write_libraries(folder, libraries):
    """Error-free reads: {library: {amplicon: count}}."""
    for name, counts in libraries.items():
        write_pairs(folder, name, list(itertools.chain(*([pair(s)] * n for s, n in counts.items()))))


def denoised(out):
    """{sample: {sequence: reads}} from the files that `traplake denoise` wrote."""
    sequences = dict(read_fasta(str(out / "variants.fasta")))
    table = pl.read_csv(out / "table.tsv", separator="\t")
    return {
        sample: {
            sequences[variant]: count for variant, count in table.select("variant_id", sample).rows() if count
        }
        for sample in table.columns[1:]
    }


def libraries(out):
    return {
        row["library"]: row
        for row in pl.read_csv(out / "libraries.tsv", separator="\t").iter_rows(named=True)
    }


class DnaStudy:
    """A study of the files in a folder, built as far as the DNA tables. It spares each test a whole run."""

    def __init__(self, folder, dna=None, **inputs):
        self.folder = folder
        create_study(folder, {"inputs": inputs, "dna": dna or {}})
        self.update()

    def update(self):
        last = FLOW.maker[VARIANTS.name]
        needed = {FLOW.maker[table.name] for table in FLOW.upstream(last)} | {last}
        with open_run(Study.load(self.folder)) as run:
            steps = [step for step in FLOW.steps if step in needed]
            for step in steps:
                FLOW.perform(run, step)
            self.messages = "\n".join(
                p.message for step in steps for p in read_record(run.lake, step).problems
            )

    def __getitem__(self, table):
        return pl.read_parquet(self.folder / "lake/tables" / f"{table}.parquet")

    def reads(self):
        """{sample: {sequence or OTU: reads}} after cleaning."""
        rows = self["variant_reads"].join(self["variants"], on="variant_id")
        rows = rows.group_by("sample_code", key=pl.coalesce("sequence", "variant_id")).agg(
            pl.sum("read_count")
        )
        return {code: dict(part.drop("sample_code").rows()) for (code,), part in rows.group_by("sample_code")}

    def removed(self):
        rows = self["removed_reads"].join(self["raw_variants"], on="variant_id")
        return set(rows.select("library", "sequence", "reason").rows())

    def taxa(self):
        rows = self["variant_taxa"].join(self["variants"], on="variant_id").iter_rows(named=True)
        return {row["sequence"] or row["variant_id"]: row for row in rows}

    def status(self):
        return dict(self["dna_status"].select("sample_code", "status").rows())
