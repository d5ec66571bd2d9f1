"""The models that a benchmark is asked for."""

from collections.abc import Sequence
from pathlib import Path

from traplake.errors import UsageError
from traplake.models.detector import REGISTRY, is_results
from traplake.study import Study
from traplake.study_file import seen_from

LOCAL_MODELS = tuple(name for name in REGISTRY if name != "gemini")
"""What `all` stands for: the built-in models that send nothing out."""


def model_names(study: Study, given: Sequence[str] | None = None) -> list[str]:
    """Those given on the command line, with files as seen from the study; or else those in study.toml."""
    names: list[str] = []
    for name in given or study.settings.benchmark.models:
        source, colon, member = (name, "", "") if is_results(name) else name.rpartition(":")
        if given and source and Path(source).is_file():
            name = seen_from(study.directory, source) + colon + member
        if not (name == "all" or name in REGISTRY or source):
            raise UsageError(
                f"No detector is called `{name}`. Use one of {', '.join(REGISTRY)}; module:callable or "
                "file.py:callable; or a COCO file of results."
            )
        names += LOCAL_MODELS if name == "all" else [name]
    if not names:
        raise UsageError("[benchmark] models is empty. Name a detector with --model.")
    return list(dict.fromkeys(names))
