"""Independent jobs, through joblib: on this machine's cores or on a Dask cluster."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import TypeVar

import joblib
import psutil

from exemplars.errors import InputError, check_count
from exemplars.support.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")
_WORKER_SECONDS = 30


def run_jobs(
    function: Callable[[Item], Result], items: Sequence[Item], what: str, n_jobs: int = 1, scheduler: str | None = None
) -> list[Result]:
    """`function` of each item, in order. `scheduler` is a Dask scheduler's address; `n_jobs=-1` uses every core."""
    if n_jobs == 1 and not scheduler:
        return [function(item) for item in progress(items, what)]
    if n_jobs != -1:
        check_count(n_jobs, "n_jobs")
    jobs = [partial(function, item) for item in items]
    results = _on_cluster(jobs, scheduler) if scheduler else _on_cores(jobs, n_jobs)
    return list(progress(results, what, len(items)))


def _on_cores(jobs: Sequence[Callable[[], Result]], n_jobs: int) -> Iterator[Result]:
    workers = joblib.Parallel(n_jobs, return_as="generator", initializer=_end_with, initargs=(os.getpid(),))
    return workers(joblib.delayed(job)() for job in jobs)


def _end_with(parent: int) -> None:
    """End this process when that one has ended, however it did."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def _on_cluster(jobs: Sequence[Callable[[], Result]], address: str) -> Iterator[Result]:
    """Submit the jobs to Dask ourselves, a few at a time.

    joblib's own Dask backend runs the jobs here if the cluster has one thread. It also scatters large arguments to one
    worker, and they are lost if that stops. Bound into a job, they stay with the scheduler.
    """
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("`scheduler` needs Dask: install this project with its `dask` extra.") from error

    # Made in two steps, so that one that fails to connect can be closed. Left to the garbage collector, it may be
    # closed while the next one starts, and the two then wait for the same lock for ever.
    client = Client.__new__(Client)
    try:
        Client.__init__(client, address, timeout=10)
    except (OSError, ValueError) as error:
        client.close()
        raise InputError(f"No Dask scheduler answers at {address!r} ({error}).") from error
    with client:
        try:
            client.submit(int, pure=False).result(_WORKER_SECONDS)  # a task makes an adaptive cluster start a worker
        except TimeoutError as error:
            raise InputError(f"The Dask scheduler at {address!r} has no worker after {_WORKER_SECONDS} s.") from error

        def run_there(job: Callable[[], Result]) -> Result:
            return client.submit(job, pure=False).result()

        in_flight = 2 * max(1, sum(client.nthreads().values()))
        senders = joblib.Parallel(in_flight, backend="threading", return_as="generator")
        yield from senders(joblib.delayed(run_there)(job) for job in jobs)
