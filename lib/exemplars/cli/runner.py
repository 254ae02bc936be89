"""Execute notebooks through papermill. A notebook's results replace its earlier ones only when it has finished."""

import os
import re
import signal
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import joblib
import nbformat
from nbclient.exceptions import DeadKernelError
from papermill import PapermillExecutionError
from papermill.engines import NBClientEngine
from papermill.execute import raise_for_execution_errors, remove_error_markers
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from exemplars.cli import kernels, notebooks
from exemplars.errors import InputError
from exemplars.experiments.parameters import NOTE, NOTEBOOK_VARIABLE
from exemplars.paths import LINK_VARIABLE, OUT_VARIABLE
from exemplars.support import files

_THREAD_VARIABLES = {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}
_PROGRESS = re.compile(r"(\s|\x1b\[A|(?<=\r)[^\r\n]*(%\||it \[)[^\r\n]*)*+")


def execute(plan: dict[Path, dict[str, Any]], out: Path, jobs: int) -> None:
    """Run each notebook with its parameters into `out`. After one has failed, no more begin.

    With several jobs, every other one works from the end of the list: neighbours would wait for the same results.
    The jobs are threads, so Ctrl-C stops their kernels and never their writing.
    """
    for path in plan:
        if (out / "notebooks" / path.name).resolve() == path.resolve():
            raise InputError(f"--out {out} would overwrite {path} itself. Choose another folder.")
        if sum(other.name.casefold() == path.name.casefold() for other in plan) > 1:
            raise InputError(f"Two of the notebooks are named {path.name}. Rename one, or run them apart.")
        files.check(out / "notebooks" / path.name)
    jobs = min(jobs, len(plan))
    waiting, running, interrupted = dict(plan), [], Event()
    if jobs > 1 and not _THREAD_VARIABLES & os.environ.keys():
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(max(1, joblib.cpu_count() // jobs))))

    def work(order: Iterable[Path]) -> None:
        for path in order:
            if waiting.pop(path, None) is not None:
                with TemporaryDirectory() as stage:
                    told = {NOTEBOOK_VARIABLE: str(path.resolve()), OUT_VARIABLE: stage, LINK_VARIABLE: "../figures"}
                    with kernels.started(told) as kernel:
                        running.append(kernel)
                        if not interrupted.is_set():
                            _execute(path, plan[path], kernel, Path(stage), out, bar=jobs == 1)

    with ThreadPoolExecutor(jobs) as pool:
        try:
            for job in as_completed(pool.submit(work, reversed(plan) if i % 2 else plan) for i in range(jobs)):
                job.result()
        except KeyboardInterrupt:
            interrupted.set()
            waiting.clear()
            for kernel in running:
                with suppress(RuntimeError):  # it has ended already
                    kernel.signal_kernel(signal.SIGTERM)
            raise
        finally:
            waiting.clear()


def _execute(path: Path, parameters: dict[str, Any], kernel: Any, stage: Path, out: Path, bar: bool) -> None:
    """papermill gets no path: it would read one as a format string or a URL, and save over it cell by cell."""
    target, start = out / "notebooks" / path.name, time.perf_counter()
    failed = out / "failed" / path.name if target.exists() else target
    notebook = remove_error_markers(load_notebook_node(notebooks.read(path)))
    if parameters:
        notebook = parameterize_notebook(notebook, parameters, kernel_name="python3", language="python")
    print(f"Running {path.stem}\n", end="", flush=True)
    try:
        shown = bar and sys.stderr.isatty() and {"leave": False}
        NBClientEngine.execute_notebook(notebook, "python3", progress_bar=shown, stderr_file=sys.stderr, km=kernel)
        raise_for_execution_errors(notebook, None)
    except (PapermillExecutionError, DeadKernelError) as error:
        cause = "The kernel died, perhaps for lack of memory. Finished steps are cached, so the same command resumes."
        if isinstance(error, PapermillExecutionError):
            cause = f"{error.ename}: {error.evalue}".removeprefix("InputError: ")
        notebook.metadata.papermill["exception"] = True
        files.write(failed, _tidied(notebook))
        raise InputError(f"{cause}\nThe failed notebook is kept at {failed}") from error
    files.check(target)
    files.replace(out / "figures", path.stem, files.read_all(stage / "figures"))
    files.write(target, _tidied(notebook))
    if files.is_ours(out / "failed" / path.name):
        (out / "failed" / path.name).unlink()
    if (out / "html").exists():  # no page of an earlier run may pass for this one's
        files.replace(out / "html", "site", {})
    print(f"Finished {path.stem} in {time.perf_counter() - start:.0f} s\n", end="", flush=True)


def _tidied(notebook: Any) -> str:
    """The notebook's file, without progress bars, and with the note on changed parameters beside the answer."""
    for cell in notebook.cells:
        for output in list(cell.get("outputs", [])):
            if output.get("name") == "stderr" and _PROGRESS.fullmatch(output.text):
                cell.outputs.remove(output)
            if note := re.search(f"{NOTE}.*", output.get("text", "")):
                notebook.cells[0].source = notebook.cells[0].source.replace(
                    "**Answer.**", f"> {note[0]}\n\n**Answer.**"
                )
    return nbformat.writes(notebook) + "\n"
