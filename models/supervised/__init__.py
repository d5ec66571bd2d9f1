"""What Mask R-CNN, Mask2Former, Mask DINO and CutLER share: recipes, checkpoints, training, prediction."""

import contextlib
from collections.abc import Iterator

from traplake.errors import UsageError

DETECTRON2 = (
    "Install it with `conda install -c conda-forge detectron2`, and `pip install 'traplake[zoo]'` beside it."
)
ZOO = "Install it with `pip install 'traplake[zoo]'`."


@contextlib.contextmanager
def imports_of(model: str, remedy: str) -> Iterator[None]:
    """Turn a missing library into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "a library").partition(".")[0]
        raise UsageError(f"{model} needs {library}, which is not installed. {remedy}") from error
