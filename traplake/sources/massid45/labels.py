"""A mask's taxon labels, and which of them is the confident one."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from traplake.lake.tables.specimens import TAXON_RANKS
from traplake.taxonomy.tree import LEVEL, Lineage, Taxonomy, common_ancestor, trimmed

_NOT_TAXA = {"", "b", "d", "e", "u", "none", "unknown", "insect", "arthropod", "bug", "debris", "edge"}
_NOT_TAXA |= {"unidentifiable", "entity", "object"}
_RANK = "|".join(sorted(TAXON_RANKS, key=len, reverse=True))
_NAME = r"[A-Za-z][A-Za-z-]+(?:[ _][A-Za-z0-9.-]+)*"
_FORMS = (
    rf"(?i:(?P<rank>{_RANK}))\s*[:_ ]\s*(?P<name>{_NAME})",
    rf"(?P<name>{_NAME})\s*[(\[](?i:(?P<rank>{_RANK}))[)\]]",
    rf"(?:[a-z]__)?(?P<name>{_NAME})(?P<rank>)",
)
_ENDINGS = {"oidea": "superfamily", "idae": "family", "inae": "subfamily"}


@dataclass(frozen=True, order=True)
class Label:
    name: str
    rank: str = ""
    """If the file states it."""


def category_labels(name: str | None, supercategory: object) -> set[Label] | None:
    """A category's taxon, if it has one; None if its form is unknown. Of `Insecta > Diptera`, the last."""
    text = re.split(r"[>;|]", (name or "").strip(" >;|"))[-1].strip()
    if text.lower() in _NOT_TAXA:
        return set()
    if not (found := next(filter(None, (re.fullmatch(form, text) for form in _FORMS)), None)):
        return None
    rank = (found["rank"] or str(supercategory)).lower()
    taxon = found["name"].replace("_", " ")
    return {Label(taxon[0].upper() + taxon[1:], rank if rank in LEVEL else "")}


def confident_and_tentative(labels: Collection[Label], taxonomy: Taxonomy) -> tuple[Label | None, list[str]]:
    """The paper's rule. The highest label is confident; of several at that rank, their common ancestor is."""
    lineages = {label: taxonomy.resolve(label.name)[0] for label in labels}
    levels = {label: _level(label, lineage) for label, lineage in lineages.items()}
    ranked = {label: level for label, level in levels.items() if level is not None}
    by_rank = [label.name for label in sorted(labels, key=lambda label: (ranked.get(label, 99), label))]
    if len(labels) == 1:
        return Label(by_rank[0], TAXON_RANKS[min(ranked.values())] if ranked else ""), []
    top = min(ranked.values(), default=0)
    highest = [label for label in ranked if ranked[label] == top]
    # A name of unknown rank may stand above the others, anywhere below the order.
    is_sure = len(ranked) == len(labels) or top <= LEVEL["order"]
    if is_sure and len({label.name for label in highest}) == 1:
        confident = Label(highest[0].name, TAXON_RANKS[top])
    else:
        ancestor = common_ancestor(lineages[label] for label in highest)
        if not (ancestor := ancestor if is_sure else trimmed(ancestor[: LEVEL["order"] + 1])):
            return None, by_rank
        confident = Label(str(ancestor[-1]), TAXON_RANKS[len(ancestor) - 1])
    return confident, [name for name in dict.fromkeys(by_rank) if name != confident.name]


def _level(label: Label, lineage: Lineage) -> int | None:
    if label.rank:
        return LEVEL[label.rank]
    if lineage:
        return len(lineage) - 1
    if " " in label.name:
        return LEVEL["species"]
    return next((LEVEL[rank] for ending, rank in _ENDINGS.items() if label.name.endswith(ending)), None)
