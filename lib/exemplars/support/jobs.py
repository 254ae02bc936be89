"""Independent jobs, through joblib: on this machine's cores or on a Dask cluster."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import Any, TypeVar

import joblib
import psutil

from exemplars.errors import InputError, check_count
from exemplars.support.progress import progress

T = TypeVar("T")
_WORKER_SECONDS = 30


def run_jobs(
    function: Callable[[Any], T], items: Sequence[Any], what: str, n_jobs: int = 1, scheduler: str | None = None
) -> list[T]:
    """`function` of each item, in order. `scheduler` is a Dask scheduler's address; `n_jobs=-1` uses every core."""
    if n_jobs == 1 and not scheduler:
        return [function(item) for item in progress(items, what)]
    return list(progress(_in_parallel(function, items, n_jobs, scheduler), what, len(items)))


def _in_parallel(function: Callable, items: Sequence, n_jobs: int, scheduler: str | None) -> Iterator:
    jobs = [partial(function, item) for item in items]
    if n_jobs != -1:
        check_count(n_jobs, "n_jobs")
    if scheduler:
        return _on_cluster(jobs, scheduler)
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


def _on_cluster(jobs: list, address: str) -> Iterator:
    """joblib's own Dask backend runs the jobs here if the cluster has one thread. It also scatters large arguments to
    one worker, and they are lost if that stops. Bound into a job they stay with the scheduler.
    """
    try:
        from distributed import Client

        client = Client(address, timeout=10)
    except ImportError as error:
        raise InputError("`scheduler` needs Dask: install this project with its `dask` extra.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r} ({error}).") from error
    with client:
        try:
            client.submit(int, pure=False).result(_WORKER_SECONDS)  # a task makes an adaptive cluster start a worker
        except TimeoutError as error:
            raise InputError(f"The Dask scheduler at {address!r} has no worker after {_WORKER_SECONDS} s.") from error
        send = joblib.delayed(lambda job: client.submit(job, pure=False).result())
        in_flight = 2 * max(1, sum(client.nthreads().values()))
        yield from joblib.Parallel(in_flight, backend="threading", return_as="generator")(map(send, jobs))
