import os

import distributed
import pytest

from tests.system.studies import differing, tables


class DieOnce(distributed.WorkerPlugin):
    """Ends the first worker that starts a task, without a word to the scheduler."""

    def __init__(self, marker):
        self.marker = marker

    def transition(self, key, start, finish, **_):
        if finish == "executing":
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers:
        yield workers


def test_two_workers_give_the_local_tables_though_one_is_killed(cli, fresh, expected, cluster, tmp_path):
    with distributed.Client(cluster, set_as_default=False) as client:
        client.register_plugin(DieOnce(tmp_path / "died"))
        cli("run", fresh, "--cluster", cluster.scheduler_address)
    assert (tmp_path / "died").exists()
    files = [*fresh.glob("inputs/photos/*"), *fresh.glob("inputs/reads/*R1*")]
    assert cluster.scheduler.n_tasks >= len(files)
    assert differing(tables(fresh), expected) == []
