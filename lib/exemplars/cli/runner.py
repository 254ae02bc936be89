"""Execute notebooks through papermill. A notebook's results replace its earlier ones only when it has finished."""

import os
import re
import signal
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Lock
from urllib.parse import quote

import joblib
import nbformat
from jupyter_client.manager import KernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from papermill import PapermillExecutionError
from papermill.engines import NBClientEngine
from papermill.execute import raise_for_execution_errors, remove_error_markers
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from exemplars.cli import kernels, notebooks
from exemplars.errors import InputError
from exemplars.experiments.parameters import NOTE, NOTEBOOK_VARIABLE, SAVED_IN, Values
from exemplars.paths import LINK_VARIABLE, OUT_VARIABLE
from exemplars.support import files
from exemplars.support.cache import WAITING
from exemplars.support.progress import TERMINAL_VARIABLE

_THREAD_VARIABLES = {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}
_BAR = r"(?<=\r)[^\r\n]*(%\||it \[)[^\r\n]*"
_CURSOR_UP = r"\x1b\[A"
_ONLY_PROGRESS = re.compile(rf"(\s|{_CURSOR_UP}|{_BAR}|{WAITING}.*)*+")
_FIGURES_LINK = "../figures"


def execute(plan: dict[Path, Values], out: Path, jobs: int) -> None:
    """Run each notebook with its parameters into `out`. After one has failed, no more begin.

    With several jobs, every other one works from the end of the list: neighbours would wait for the same results.
    The jobs are threads, so Ctrl-C stops their kernels and never their writing.
    """
    _check_places(list(plan), out)
    jobs = min(jobs, len(plan))
    if jobs > 1 and not _THREAD_VARIABLES & os.environ.keys():
        threads = max(1, joblib.cpu_count() // jobs)
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))

    runner = _Runner(plan, out, show_bar=jobs == 1 and sys.stderr.isatty())
    with ThreadPoolExecutor(jobs) as pool:
        try:
            futures = [pool.submit(runner.work, reversed(plan) if job % 2 else plan) for job in range(jobs)]
            while not all(future.done() for future in futures):
                wait(futures, timeout=0.2)  # on Windows, Ctrl-C cannot end a wait that has no timeout
        except (KeyboardInterrupt, SystemExit):
            runner.stop()
            raise
    for future in futures:
        future.result()


def _check_places(paths: list[Path], out: Path) -> None:
    names = [path.name.casefold() for path in paths]
    for path in paths:
        target = out / "notebooks" / path.name
        if target.resolve() == path.resolve():
            raise InputError(f"--out {out} would overwrite {path} itself. Choose another folder.")
        if names.count(path.name.casefold()) > 1:
            raise InputError(f"Two of the notebooks are named {path.name}. Rename one, or run them apart.")
        files.check(target)


class _Runner:
    """What the jobs of one run share."""

    def __init__(self, plan: dict[Path, Values], out: Path, show_bar: bool) -> None:
        self._waiting = dict(plan)
        self._out = out
        self._show_bar = show_bar
        self._kernels: list[KernelManager] = []
        self._stopped = Event()
        self._writing = Lock()

    def work(self, order: Iterable[Path]) -> None:
        """Run, in this order, the notebooks that no other job has taken."""
        try:
            for path in order:
                parameters = self._waiting.pop(path, None)
                if parameters is not None:
                    self._run(path, parameters)
        finally:
            self._waiting.clear()  # after a failure, the other jobs begin no more

    def stop(self) -> None:
        """End the kernels that are running, and begin no more."""
        self._stopped.set()
        self._waiting.clear()
        for kernel in self._kernels:
            with suppress(RuntimeError):  # it has ended already
                kernel.signal_kernel(signal.SIGTERM)

    def _run(self, path: Path, parameters: Values) -> None:
        # papermill gets no path: it would read one as a format string or a URL, and save over it cell by cell.
        notebook = remove_error_markers(load_notebook_node(notebooks.read(path)))
        if parameters:
            notebook = parameterize_notebook(notebook, parameters, kernel_name="python3", language="python")
        start = time.perf_counter()
        _say(f"Running {path.stem}")
        with TemporaryDirectory() as stage:
            variables = {
                NOTEBOOK_VARIABLE: str(path.resolve()),
                OUT_VARIABLE: stage,
                LINK_VARIABLE: _FIGURES_LINK,
                TERMINAL_VARIABLE: "1",
            }
            with kernels.started(variables) as kernel:
                self._kernels.append(kernel)
                if self._stopped.is_set():
                    return
                self._execute(path, notebook, kernel)
            made = files.read_all(Path(stage, "figures"))
        with self._writing:
            self._replace_results(path, notebook, made)
        _say(f"Finished {path.stem} in {time.perf_counter() - start:.0f} s")

    def _execute(self, path: Path, notebook: NotebookNode, kernel: KernelManager) -> None:
        bar = {"leave": False} if self._show_bar else False
        try:
            NBClientEngine.execute_notebook(notebook, "python3", progress_bar=bar, stderr_file=sys.stderr, km=kernel)
            raise_for_execution_errors(notebook, None)
        except (PapermillExecutionError, DeadKernelError) as error:
            notebook.metadata.papermill["exception"] = True
            kept = self._out / "notebooks" / path.name
            if kept.exists():
                kept = self._out / "failed" / path.name
            files.write(kept, _tidied(notebook))
            raise InputError(f"{_cause(error)}\nThe failed notebook is kept at {kept}") from error

    def _replace_results(self, path: Path, notebook: NotebookNode, made: dict[str, bytes]) -> None:
        """The earlier notebook goes first and the new one comes last, so neither stands beside the other's tables."""
        figures = self._out / "figures"
        target = self._out / "notebooks" / path.name
        others = {name.casefold() for name in files.made_by_others(figures, path.stem)}
        clashes = sorted(name for name in made if name.casefold() in others)
        if clashes:
            _say(f"Another notebook here made {clashes[0]}, so the files of {path.stem} go to {figures / path.stem}")
            made = {f"{path.stem}/{name}": data for name, data in made.items()}
            _point_links_at(path.stem, notebook)
        with files.switching(self._out) as switch:
            switch.delete(target)
            switch.delete(self._out / "failed" / path.name)
            if (self._out / "html").exists():  # no page of an earlier run may pass for this one's
                switch.replace(self._out / "html", "site", {})
            switch.replace(figures, path.stem, made)
            switch.write(target, _tidied(notebook))


def _say(line: str) -> None:
    print(line + "\n", end="", flush=True)  # in one write, so that two jobs' lines do not mix


def _cause(error: Exception) -> str:
    if isinstance(error, PapermillExecutionError):
        return f"{error.ename}: {error.evalue}".removeprefix("InputError: ")
    return "The kernel died, perhaps for lack of memory. Finished steps are cached, so the same command resumes."


def _point_links_at(subfolder: str, notebook: NotebookNode) -> None:
    """Make the outputs name `figures/SUBFOLDER/` where they name `figures/`."""
    printed = f"{SAVED_IN} {_FIGURES_LINK}/"
    linked = f'href="{_FIGURES_LINK}/'
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if "text" in output:
                output.text = output.text.replace(printed, f"{printed}{subfolder}/")
            if "text/html" in output.get("data", {}):
                output.data["text/html"] = output.data["text/html"].replace(linked, f"{linked}{quote(subfolder)}/")


def _tidied(notebook: NotebookNode) -> bytes:
    """The notebook's file, without progress bars, and with the note on changed parameters beside the answer."""
    printed = ""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not _is_progress(output)]
            printed += "".join(output.get("text", "") for output in cell.outputs)
    note = re.search(f"{NOTE}.*", printed)
    if note:
        opening = notebook.cells[0]
        opening.source = opening.source.replace("**Answer.**", f"> {note[0]}\n\n**Answer.**")
    return (nbformat.writes(notebook) + "\n").encode()


def _is_progress(output: NotebookNode) -> bool:
    return output.get("name") == "stderr" and bool(_ONLY_PROGRESS.fullmatch(output.text))
