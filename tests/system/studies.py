"""A small simulated study in the raw formats, and the means to compare two lakes."""

import os
import subprocess
import sys

import traplake
from traplake.simulate.community import simulate_community
from traplake.simulate.study import write_study
from traplake.study_file import create_study

COMMAND = [sys.executable, "-m", "traplake"]


def small_study(folder):
    """Four samples with every kind of input, in `folder/inputs`. Not yet run."""
    community = simulate_community(1, species=12, samples=4, sites=2, animals=25)
    create_study(folder, write_study(folder, community, sorted_samples=2, pairs=1500))
    return folder


def tables(study):
    """Every published table as its rows, in an order of their own."""
    with traplake.open(study).connect() as lake:
        names = lake.execute("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'main'").fetchall()
        return {name: lake.table(name).order("ALL").pl() for (name,) in sorted(names)}


def differing(first, second):
    assert first.keys() == second.keys()
    return [name for name in first if not first[name].equals(second[name])]


def run_process(*arguments, **environment):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **environment})
