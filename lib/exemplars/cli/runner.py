"""Execute notebooks through papermill."""

import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import joblib
import nbformat
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import KernelManager
from nbclient.exceptions import DeadKernelError
from papermill import PapermillExecutionError
from papermill.engines import NBClientEngine
from papermill.execute import raise_for_execution_errors, remove_error_markers
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from exemplars.cli import notebooks
from exemplars.errors import InputError
from exemplars.experiments.parameters import NOTEBOOK_VARIABLE
from exemplars.support import files

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_KERNEL_FLAGS = [
    "--HistoryManager.enabled=False",
    "--IPKernelApp.exec_lines=__import__('gc').set_threshold(50_000)",  # collecting takes a fifth of the imports' time
]
_INPUT_ERRORS = (InputError.__name__, files.NotOursError.__name__)


def check(paths: list[Path], out: Path) -> None:
    """Refuse, before any work is done, a run that would write over a notebook that it must not."""
    for path in paths:
        target = out / "notebooks" / path.name
        if target.resolve() == path.resolve():
            raise InputError(f"--out {out} would overwrite {path} itself. Choose another folder.")
        if sum(other.name.casefold() == path.name.casefold() for other in paths) > 1:
            raise InputError(f"Two of the notebooks are named {path.name}. Rename one, or run them apart.")
        files.check(target)


def execute(plan: Mapping[Path, dict[str, Any]], out: Path, jobs: int = 1) -> None:
    """Run each notebook with its parameters into `out/notebooks/`. One that fails is kept there, and no more begin.

    With several jobs, every other one works from the end of the list: neighbours would wait for the same results.
    """
    jobs = min(jobs, len(plan))
    waiting, kernels = deque(plan), []
    threads = dict.fromkeys(_THREAD_VARIABLES, str(max(1, joblib.cpu_count() // jobs)))
    environment = (threads if jobs > 1 and not threads.keys() & os.environ.keys() else {}) | dict(os.environ)

    def work(take: Callable[[], Path]) -> None:
        try:
            while path := _next(take):
                with _kernel(
                    environment | {NOTEBOOK_VARIABLE: str(path.resolve()), "EXEMPLARS_LINK": "../figures"}
                ) as kernel:
                    kernels.append(kernel)
                    _execute(path, plan[path], out, kernel, bar=jobs == 1)
        finally:
            waiting.clear()

    if jobs == 1:
        return work(waiting.popleft)
    with ThreadPoolExecutor(jobs) as pool:
        try:
            for job in as_completed(pool.submit(work, waiting.pop if i % 2 else waiting.popleft) for i in range(jobs)):
                job.result()
        except KeyboardInterrupt:
            waiting.clear()
            for kernel in kernels:
                with suppress(RuntimeError):  # it has ended already
                    kernel.signal_kernel(signal.SIGTERM)
            raise


def _next(take: Callable[[], Path]) -> Path | None:
    with suppress(IndexError):
        return take()
    return None


@contextmanager
def _kernel(environment: dict[str, str]) -> Iterator[KernelManager]:
    kernel = KernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),  # with no installed kernel in sight, it is this Python
        transport_encryption="auto",
        client_class="jupyter_client.AsyncKernelClient",
    )
    kernel.start_kernel(extra_arguments=_KERNEL_FLAGS, env=environment)
    try:
        yield kernel
    finally:
        if kernel.has_kernel:
            kernel.shutdown_kernel(now=True)


def _execute(path: Path, parameters: dict[str, Any], out: Path, kernel: KernelManager, bar: bool) -> None:
    """papermill gets no path: it would read one as a format string or a URL, and save over it cell by cell."""
    target, start = out / "notebooks" / path.name, time.perf_counter()
    notebook = remove_error_markers(load_notebook_node(notebooks.read(path)))
    if parameters:
        notebook = parameterize_notebook(notebook, parameters, kernel_name=NATIVE_KERNEL_NAME, language="python")
    print(f"Running {path.stem}\n", end="", flush=True)
    failed = True
    try:
        NBClientEngine.execute_notebook(
            notebook,
            NATIVE_KERNEL_NAME,
            progress_bar=bar and sys.stderr.isatty() and {"leave": False},
            stderr_file=sys.stderr,  # the progress of long steps, and any warning
            km=kernel,
        )
        raise_for_execution_errors(notebook, None)
        failed = False
    except PapermillExecutionError as error:
        cause = error.evalue if error.ename in _INPUT_ERRORS else f"{error.ename}: {error.evalue}"
        raise InputError(f"{cause}\nThe failed notebook is kept at {target}") from error
    except DeadKernelError as error:
        raise InputError(
            "The kernel died, perhaps for lack of memory. Finished steps are cached, so the same command resumes.\n"
            f"The failed notebook is kept at {target}"
        ) from error
    finally:
        notebook.metadata.papermill["exception"] = failed or None  # also where it was interrupted, or its kernel died
        files.write(target, nbformat.writes(_without_progress_bars(notebook)) + "\n")
    print(f"Finished {path.stem} in {time.perf_counter() - start:.0f} s\n", end="", flush=True)


def _without_progress_bars(notebook: Any) -> Any:
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [out for out in cell.outputs if not (out.get("name") == "stderr" and _is_bar(out.text))]
    return notebook


def _is_bar(text: str) -> bool:
    pieces = text.replace("\x1b[A", "").splitlines()
    return all(not piece.strip() or "%|" in piece for piece in pieces)
