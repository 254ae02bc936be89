"""Independent jobs, through joblib: on this machine's cores or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import joblib

from exemplars.errors import InputError, check_count
from exemplars.progress import progress

T = TypeVar("T")


def run_jobs(
    function: Callable[[Any], T], items: Sequence[Any], what: str, n_jobs: int = 1, scheduler: str | None = None
) -> list[T]:
    """`function` of each item, in order. `scheduler` is a Dask scheduler's address; `n_jobs=-1` uses every core."""
    if n_jobs != -1:
        check_count(n_jobs, "n_jobs")
    # joblib scatters a job's large arguments to one Dask worker, and they are lost if it stops.
    # Bound into the function they stay with the scheduler, which can then run the job elsewhere.
    jobs = [joblib.delayed(partial(function, item))() for item in items]
    if not scheduler:
        return list(progress(joblib.Parallel(n_jobs, return_as="generator")(jobs), what, len(jobs)))
    with _dask_client(scheduler) as client, joblib.parallel_config("dask", client=client):
        return list(progress(joblib.Parallel(-1, return_as="generator", batch_size=1)(jobs), what, len(jobs)))


@contextmanager
def _dask_client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client

        client = Client(address, timeout=10)
    except ImportError as error:
        raise InputError("`scheduler` needs Dask: install this project with its `dask` extra.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r} ({error}).") from error
    with client:
        yield client
