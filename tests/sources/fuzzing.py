"""Seeded damage, for parsers that must answer with a result or a DataError."""

import copy
import random

_PIECES = [
    b"\0",
    b"\xff",
    b'"',
    b"\t",
    b"\n",
    b"\r",
    b"|",
    b";",
    b"{",
    b"[",
    b">",
    b"<",
    b"-1",
    b"1e999",
    b"..",
]
_VALUES = [
    None,
    True,
    -1,
    0,
    1e300,
    10**30,
    "",
    "x",
    "../x",
    [],
    [[]],
    [1, 2, 3],
    [None],
    {},
    {"a": 1},
    [[1, [2]]],
]


def mutations(content: bytes, count: int, seed: int = 0):
    rng = random.Random(seed)
    for _ in range(count):
        damaged = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(damaged) + 1)
            span = rng.choice([0, 1, 1, 1, 8, len(damaged)])
            damaged[at : at + span] = rng.choice([b"", rng.randbytes(1), rng.choice(_PIECES)])
        yield bytes(damaged)


def json_mutations(document, count: int, seed: int = 0):
    """The document with one value, at any depth, replaced or removed."""
    rng = random.Random(seed)
    for _ in range(count):
        node = damaged = copy.deepcopy(document)
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key]) or rng.random() < 0.2:
                break
            node = node[key]
        if rng.random() < 0.2:
            del node[key]
        else:
            node[key] = rng.choice(_VALUES)
        yield damaged
