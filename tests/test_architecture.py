import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TOP_FOLDERS = ("dagster_project", "assets", "models")
DOMAINS = ("sources", "taxonomy", "dna", "vision", "abundance", "publish", "simulate", "study_file")
LAYERS = [("cli", "__main__"), *((folder,) for folder in TOP_FOLDERS), DOMAINS, ("lake", "__init__")]


def depth(package):
    return next((at for at, layer in enumerate(LAYERS) if package in layer), len(LAYERS))


def imports():
    """Each source file's package, with each module that it imports, inside functions too."""
    library = [
        p for p in (ROOT / "traplake").rglob("*.py") if p.relative_to(ROOT).parts[1] not in TOP_FOLDERS
    ]
    for path in library + [path for folder in TOP_FOLDERS for path in (ROOT / folder).rglob("*.py")]:
        parts = path.relative_to(ROOT).with_suffix("").parts
        package = parts[1] if parts[0] == "traplake" else parts[0]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, package, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, package, f"{node.module}.{alias.name}".split(".")) for alias in node.names)


def test_imports_run_one_way():
    upward = [
        f"{path.relative_to(ROOT)} imports {'.'.join(module)}"
        for path, package, module in imports()
        if (module[0] == "traplake" and len(module) > 1 and depth(module[1]) < depth(package))
        or (module[0] == "dagster" and depth(package) > depth("assets"))
    ]
    assert upward == []


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("traplake.cli", "polars duckdb pydantic numpy dagster rich"),
        ("traplake.assets", "dagster mlflow numba cv2 scipy torch"),
    ],
)
def test_entry_points_load_no_heavy_library(module, absent):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert set(absent.split()) & set(loaded.split()) == set()
