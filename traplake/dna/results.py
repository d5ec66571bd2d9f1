"""From a study's raw variants to the reads that are counted, and each sample's status."""

import polars as pl

from traplake.dna import taxa
from traplake.dna.cleaning import clean
from traplake.dna.traits import with_traits
from traplake.errors import Problem
from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.tables import dna
from traplake.lake.tables.specimens import SPECIMENS
from traplake.sources.codes import listed
from traplake.sources.lineages import NAME_RANKS

_READS = pl.col("read_count").sum()


def count_reads(run: Run) -> dict[Table, pl.DataFrame]:
    settings, added, imported = run.settings.dna, run.read(dna.ADDED_TAXA), run.read(dna.IMPORTED_TAXA)
    libraries = run.read(dna.LIBRARIES).join(run.read(dna.LIBRARY_RESULTS), on="library")
    variants = taxa.without_false_names(with_traits(run, run.read(dna.RAW_VARIANTS)))
    variants = taxa.with_imported_names(variants, imported)

    # Millions of rows are joined and grouped by these, which is far quicker as numbers.
    keys = {
        name: pl.Enum(libraries[name].drop_nulls().unique().sort()) for name in ("library", "sample_code")
    }
    keys["variant_id"] = pl.Enum(variants["variant_id"])
    variants = variants.cast({"variant_id": keys["variant_id"]})
    facts = libraries.select(
        "library", "sample_code", "control", "source", "primers", "run", "plate", "replicate"
    )
    facts = facts.with_columns(pl.col("primers", "run", "plate", "replicate").rank("dense"))
    reads = run.scan(dna.RAW_READS).cast({name: keys[name] for name in ("library", "variant_id")}).collect()
    reads = reads.join(facts.cast({name: keys[name] for name in ("library", "sample_code")}), on="library")
    variants = taxa.with_own_specimens(variants, reads, run.scan(SPECIMENS))

    failed = libraries.filter(status="failed")["sample_code"].drop_nulls().to_list()
    is_incomplete = pl.col("sample_code").is_in(failed).fill_null(False)
    spike_ins = added.filter(role="spike_in")
    kept, removed = clean(
        reads.filter(~is_incomplete), variants, taxa.matches(variants, spike_ins)["variant_id"], settings
    )
    removed = pl.concat(
        [removed, reads.filter(is_incomplete).with_columns(reason=pl.lit("sample_failed"))], how="diagonal"
    )

    named = variants.join(kept.group_by("variant_id").agg(_READS), on="variant_id")
    named = taxa.with_clusters(named, settings.cluster_identity)
    spiked = taxa.matches(named, spike_ins)
    has_names = any(imported[rank].null_count() < len(imported) for rank in NAME_RANKS)
    sought = has_names or run.read(dna.REFERENCE_SETS)["barcodes"].sum() > 0
    named = taxa.with_roles(named, spiked["variant_id"], settings.target, sought)
    targets = named.filter(role="target")
    counted = kept.join(targets.select("variant_id", "cluster_id"), on="variant_id")
    clusters = counted.group_by("sample_code", "cluster_id").agg(
        _READS, variant_count=pl.col("variant_id").n_unique()
    )
    clusters = clusters.cast({"sample_code": pl.String})
    status = _status(libraries, clusters, settings.min_reads)
    clusters = clusters.join(status.filter(status="ok"), on="sample_code", how="semi")
    run.problems += _problems(named, status, spike_ins.join(spiked, on="name", how="anti")["name"], sought)
    mock = _mock_reads(reads, libraries, variants, added.filter(role="mock"))
    run.problems += _mock_problems(mock)
    return {
        dna.VARIANTS: named,
        dna.VARIANT_READS: kept,
        dna.REMOVED_READS: removed,
        dna.VARIANT_TAXA: named,
        dna.CLUSTER_READS: clusters.join(taxa.cluster_names(targets), on="cluster_id"),
        dna.DNA_STATUS: status,
        dna.MOCK_READS: mock,
    }


def _status(libraries: pl.DataFrame, clusters: pl.DataFrame, min_reads: int | None) -> pl.DataFrame:
    status, detail, reads = pl.col("status"), pl.col("detail"), pl.col("read_count")
    samples = (
        libraries.drop_nulls("sample_code")
        .sort("library")
        .group_by("sample_code")
        .agg(
            failure=detail.filter(status == "failed").first(),
            empty=(status == "empty").all(),
            unusable=(status != "ok").all(),
            detail=detail.drop_nulls().first(),
        )
    )
    samples = samples.join(clusters.group_by("sample_code").agg(_READS), on="sample_code", how="left")
    least = min_reads or min(1000, int(samples.select(reads.median().fill_null(0)).item() / 100))
    too_few = pl.format(f"{{}} target reads are fewer than the {least:,} that dna.min_reads asks for.", reads)
    cases = [
        (pl.col("failure").is_not_null(), "reads_failed", pl.col("failure")),
        (pl.col("empty"), "empty_library", detail),
        (pl.col("unusable"), "no_target_reads", detail),
        (reads.is_null(), "no_target_reads", pl.lit("No reads of the target taxa are left after cleaning.")),
        (reads < least, "too_few_reads", too_few),
    ]
    return samples.select(
        "sample_code",
        status=pl.coalesce(*(pl.when(case).then(pl.lit(name)) for case, name, _ in cases), pl.lit("ok")),
        detail=pl.coalesce(pl.when(case).then(words) for case, _, words in cases),
    )


def _problems(variants: pl.DataFrame, status: pl.DataFrame, unseen: pl.Series, sought: bool) -> list[Problem]:
    problems = []
    for name, words in (("no_target_reads", "no target reads"), ("too_few_reads", "too few target reads")):
        if codes := status.filter(status=name)["sample_code"].sort().to_list():
            problems.append(Problem("warning", f"Samples with {words} get no estimates: {listed(codes)}."))
    if len(unseen) and len(variants):
        remedy = (
            "Check the spelling, or give their sequences."
            if sought
            else "Give a reference, or their sequences."
        )
        message = (
            f"No variant is recognised as the spike-ins {listed(unseen.sort())}. "
            f"If they are among the reads, they are being counted. {remedy}"
        )
        problems.append(Problem("warning", message))
    outside = variants.filter(role="non_target")
    if share := int(outside["read_count"].sum()) / max(1, int(variants["read_count"].sum())):
        message = (
            f"{len(outside):,} variants, with {share:.1%} of the reads, are not counted: they are outside "
            "the target, or have no name that puts them in it. See `role` in `variant_taxa`."
        )
        problems.append(Problem("warning" if share > 0.2 else "note", message))
    return problems


def _mock_reads(
    reads: pl.DataFrame, libraries: pl.DataFrame, variants: pl.DataFrame, members: pl.DataFrame
) -> pl.DataFrame:
    if members.is_empty():
        return dna.MOCK_READS.empty()
    found = reads.filter(control="mock").join(taxa.matches(variants, members), on="variant_id", how="left")
    found = dna.MOCK_READS.conform(found.rename({"name": "member"}))
    mocks = libraries.filter(pl.col("control") == "mock", pl.col("status") != "failed").select("library")
    expected = mocks.join(members.select(member="name"), how="cross")
    seen = found.group_by("library", "member").agg(_READS)
    expected = expected.join(seen, on=["library", "member"], how="left").fill_null(0)
    return pl.concat([expected, found.filter(pl.col("member").is_null())], how="diagonal")


def _mock_problems(mock: pl.DataFrame) -> list[Problem]:
    missed = (
        mock.filter(read_count=0)
        .sort("library", "member")
        .group_by("library", maintain_order=True)
        .agg("member")
    )
    return [
        Problem("warning", f"The mock {name} lacks {listed(members)}.") for name, members in missed.rows()
    ]
