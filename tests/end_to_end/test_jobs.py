import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker

import exemplars as ex
from exemplars.experiments.sweep import sweep
from exemplars.models import random_subsets, retrain
from exemplars.support.jobs import run_jobs


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two worker processes on loopback, with a cache of their own."""
    environment = {"EXEMPLARS_CACHE": str(tmp_path_factory.mktemp("workers"))}
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "env": environment}
    with LocalCluster(n_workers=2, **options) as running:
        yield running


def test_local_cores_give_the_serial_result(blobs):
    x, y, t = blobs()
    trained = ex.fit(x, y)
    np.testing.assert_array_equal(*(ex.EXPLAINERS["dm"](trained, 300, n_jobs=n).scores(t) for n in (1, 2)))


def test_a_sweep_on_a_cluster_equals_the_serial_sweep(cluster):
    settings = ex.Settings(small=True, backend="closed_form", explainers=["if", "dm"], sizes=[3], subsets=20)
    parallel = sweep(["sms"], [0, 1], replace(settings, scheduler=cluster.scheduler_address))
    pd.testing.assert_frame_equal(parallel, sweep(["sms"], [0, 1], settings))


def test_retraining_survives_a_worker_that_is_stopped_part_way(cluster, blobs):
    x, y, t = blobs(300, 40)
    trained, keep = ex.fit(x, y), random_subsets(300, 3000, 0.3, np.random.default_rng(0))
    stopped = threading.Event()

    def stop_a_busy_worker():
        with Client(cluster.scheduler_address, set_as_default=False) as client:
            for _ in range(6000):
                if busy := [address for address, tasks in client.processing().items() if tasks]:
                    client.restart_workers(busy[:1])  # kills the process, with whatever it holds
                    stopped.set()
                    return
                time.sleep(0.01)

    stopper = threading.Thread(target=stop_a_busy_worker)
    stopper.start()
    parallel = retrain(trained, keep, scheduler=cluster.scheduler_address).margins(t)
    stopper.join()
    assert stopped.is_set()
    np.testing.assert_array_equal(parallel, retrain(trained, keep).margins(t))


@pytest.mark.parametrize("address", ["nonsense://127.0.0.1", "127.0.0.1:port"])
def test_a_malformed_address_is_named_and_leaves_no_client_open(address):
    before = set(threading.enumerate())
    with pytest.raises(ex.InputError, match="No Dask scheduler"):
        run_jobs(abs, [1], "Jobs", scheduler=address)
    assert "IO loop" not in [thread.name for thread in set(threading.enumerate()) - before]


def test_a_cluster_of_one_thread_does_the_work_and_one_of_none_is_named(monkeypatch):
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "protocol": "tcp://"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as single:
        address = single.scheduler_address
        where = run_jobs(lambda item: (item, get_worker().address), [3, 1, 2], "Jobs", scheduler=address)
        assert where == [(item, single.workers[0].address) for item in (3, 1, 2)]
    monkeypatch.setattr("exemplars.support.jobs._WORKER_SECONDS", 0.2)
    with LocalCluster(n_workers=0, **options) as empty, pytest.raises(ex.InputError, match="no worker"):
        run_jobs(abs, [1], "Jobs", scheduler=empty.scheduler_address)
