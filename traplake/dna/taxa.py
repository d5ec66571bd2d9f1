"""Each variant's final names, cluster and role."""

from collections.abc import Sequence

import polars as pl

from traplake.dna.landmarks import ARTHROPODS, UNCLEAR
from traplake.lake.tables.common import RANKS
from traplake.sources.lineages import NAME_COLUMNS, NAME_RANKS, tidy_frame

SPECIES_IDENTITY = 0.98
"""The least identity to a barcode at which a variant takes its species and BIN."""

_ANIMALS = ("animalia", "metazoa", "eukaryota", "eukarya")
_NAMED = pl.any_horizontal(pl.col(RANKS).is_not_null())


def with_imported_names(variants: pl.DataFrame, imported: pl.DataFrame) -> pl.DataFrame:
    """Names that the user brought stand; the reference names only what those leave wholly unnamed."""
    given = imported.filter(pl.any_horizontal(pl.col(NAME_RANKS).is_not_null()))
    given = given.select("variant_id", *NAME_COLUMNS, "identity", named_by=pl.lit("read_taxa"), close=None)
    return variants.update(
        given.cast({"close": variants.schema["close"]}), on="variant_id", include_nulls=True
    )


def with_own_specimens(variants: pl.DataFrame, reads: pl.DataFrame, specimens: pl.LazyFrame) -> pl.DataFrame:
    """Where a specimen from a sample that holds the variant is about as near as anything, its names stand."""
    voted = variants.select("variant_id", "close", pl.col(*NAME_COLUMNS, "identity").name.prefix("voted_"))
    close = voted.drop_nulls("close").explode("close").unnest("close")
    differs = pl.any_horizontal(
        pl.col(name).is_not_null() & pl.col(name).ne_missing(pl.col(f"voted_{name}")) for name in NAME_COLUMNS
    )
    close = close.filter(pl.col("identity") >= pl.col("voted_identity") - 0.01).filter(
        differs.any().over("variant_id")
    )
    if close.is_empty():
        return variants
    holders = (
        reads.select("variant_id", pl.col("sample_code").cast(pl.String))
        .join(close, on="variant_id", how="semi")
        .unique()
    )
    held = specimens.filter(pl.col("sample_code").is_in(holders["sample_code"].unique().implode()))
    present = tidy_frame(held.select("sample_code", *NAME_COLUMNS).unique().collect(engine="streaming"))
    own = close.join(holders, on="variant_id").join(
        present, on=["sample_code", *NAME_COLUMNS], how="semi", nulls_equal=True
    )
    own = own.filter(pl.col("identity") == pl.col("identity").max().over("variant_id"))
    # Equally near specimens name a variant only as far as they agree.
    own = own.group_by("variant_id").agg(
        *(
            pl.when(pl.col(name).drop_nulls().n_unique() == 1).then(pl.col(name).max())
            for name in NAME_COLUMNS
        ),
        pl.col("^voted_.*$").first(),
        pl.col("identity").first(),
    )
    own = own.with_columns(pl.when(pl.col("identity") >= SPECIES_IDENTITY).then(pl.col("species", "bin_uri")))
    agrees = pl.all_horizontal((pl.col(rank) == pl.col(f"voted_{rank}")).fill_null(True) for rank in RANKS)
    names = (pl.coalesce(name, pl.when(agrees).then(f"voted_{name}")) for name in NAME_COLUMNS)
    own = own.select("variant_id", *names, "identity", named_by=pl.lit("own_specimen"))
    return variants.update(own, on="variant_id", include_nulls=True)


def with_clusters(variants: pl.DataFrame, identity: float) -> pl.DataFrame:
    """`variants` have their total `read_count`. A cluster is named after its centre, the most abundant."""
    variants = variants.sort(-pl.col("read_count"), pl.col("variant_id").cast(pl.String))
    names = (
        variants["variant_id"].cast(pl.String).str.replace(r"^([0-9a-f]{12})[0-9a-f]{20}$", "cluster_${1}")
    )
    if variants["sequence"].null_count() < len(variants):
        from traplake.dna.relatives import find_centres

        names = names.gather(find_centres(variants["sequence"], variants["species"], identity))
    return variants.with_columns(cluster_id=names)


def _folded(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.String).str.to_lowercase().str.replace_all(r"[\s_]+", " ")


def matches(variants: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """Each pair of `variant_id` and the `name` of an added taxon that it is: by sequence, name or id."""
    by_name = added.filter(pl.col("sequence").is_null()).select("name", key=_folded(pl.col("name")))
    columns = [name for name in ("variant_id", "cluster_id", *NAME_COLUMNS) if name in variants.columns]
    found = [
        variants.select("variant_id", key=_folded(pl.col(column))).join(by_name, on="key").drop("key")
        for column in (columns if len(by_name) else ())
    ]
    by_sequence = (
        variants.select("variant_id", name="added").explode("name").join(added, on="name", how="semi")
    )
    return pl.concat([*found, by_sequence]).unique()


def with_roles(
    variants: pl.DataFrame, spike_ins: pl.Series, target: Sequence[str], names_sought: bool
) -> pl.DataFrame:
    """A variant is a target by its name. One without a name is judged by its protein.

    Where nothing could have named it, a variant counts unless its protein is plainly another group's.
    """
    wanted = [name.lower() for name in target]
    in_target = pl.any_horizontal(pl.col(NAME_RANKS).str.to_lowercase().is_in(wanted).fill_null(False))
    animal = pl.col("kingdom").str.to_lowercase().is_in(_ANIMALS).fill_null(True)
    protein = pl.col("resembles")
    if any(name in wanted for name in (ARTHROPODS.lower(), *_ANIMALS)):
        # A reference may start at the order or the family. The phylum of a known outsider is filled in.
        in_target |= animal & pl.col("phylum").is_null() & (_NAMED | (protein == ARTHROPODS).fill_null(False))
    if not names_sought:
        in_target = protein.is_in([ARTHROPODS, UNCLEAR, *target]).fill_null(True)
    spike_in = pl.col("variant_id").is_in(spike_ins.implode()).any().over("cluster_id")
    role = pl.when(spike_in).then(pl.lit("spike_in")).when(in_target).then(pl.lit("target"))
    return variants.with_columns(role=role.otherwise(pl.lit("non_target")))


def without_false_names(variants: pl.DataFrame) -> pl.DataFrame:
    """A distant hit among arthropods means nothing for a variant whose protein is another group's."""
    outsider = ~pl.col("resembles").is_in([ARTHROPODS, UNCLEAR]) & (pl.col("identity") < 0.9)
    false = (outsider & (pl.col("phylum").fill_null(ARTHROPODS) == ARTHROPODS)).fill_null(False)
    return variants.with_columns(pl.when(~false).then(pl.col(*NAME_COLUMNS, "named_by")))


def cluster_names(variants: pl.DataFrame) -> pl.DataFrame:
    """Each cluster's names: those of its most abundant variant that is named the furthest."""
    depth = pl.sum_horizontal(pl.col(RANKS).is_not_null())
    ordered = variants.sort(
        -depth.cast(pl.Int64), -pl.col("read_count"), pl.col("variant_id").cast(pl.String)
    )
    return ordered.unique("cluster_id", keep="first").select("cluster_id", *RANKS, "bin_uri")
