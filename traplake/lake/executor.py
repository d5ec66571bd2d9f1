"""Where per-file work runs: threads on this machine, or a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from traplake.errors import DataError, UsageError


def core_count() -> int:
    """The cores that this process may use, which a batch scheduler may have limited."""
    return os.process_cpu_count() or 1


def _attempt[T](function: Callable[..., T], arguments: tuple[Any, ...]) -> T | DataError:
    try:
        return function(*arguments)
    except DataError as error:
        return error


def execute[T](
    function: Callable[..., T],
    calls: Sequence[tuple[Any, ...]],
    cluster: str | None = None,
    threads: int | None = None,
) -> Iterator[tuple[int, T | DataError]]:
    """Yield each call's position and its result or DataError, as they finish."""
    if not calls:
        return
    if cluster:
        yield from _on_cluster(function, calls, cluster)
        return
    pool = ThreadPoolExecutor(threads or core_count())
    try:
        positions = {pool.submit(_attempt, function, call): at for at, call in enumerate(calls)}
        for future in as_completed(positions):
            yield positions.pop(future), future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _on_cluster[T](
    function: Callable[..., T], calls: Sequence[tuple[Any, ...]], address: str
) -> Iterator[tuple[int, T | DataError]]:
    try:
        import distributed
    except ImportError as error:
        raise UsageError("Running on a cluster needs Dask. Install traplake[cluster].") from error
    try:
        client = distributed.Client(address, set_as_default=False, timeout=15)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address}. Check the address.") from error
    with client:
        positions = {client.submit(_attempt, function, call, pure=False): at for at, call in enumerate(calls)}
        for future in distributed.as_completed(list(positions), loop=client.loop):
            try:
                result = future.result()
            except distributed.KilledWorker:
                result = DataError("every worker that took this file died. Give the workers more memory.")
            yield positions.pop(future), result
            future.release()
