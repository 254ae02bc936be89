"""Execute notebooks through papermill."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.manager import KernelManager
from nbclient.exceptions import DeadKernelError

from exemplars.errors import InputError

_SLOW_IMPORTS = "__import__('torch'); __import__('pandas'); __import__('matplotlib.figure'); pass"


def execute(plan: Mapping[Path, dict[str, Any]], out: Path) -> None:
    """Run each notebook with its parameters into `out/notebooks/`. One that fails is kept there, and ends the run.

    Each gets a new kernel, which starts and makes its slowest imports while the notebook before it runs.
    """
    with ExitStack() as stack:
        kernels = (stack.enter_context(_kernel()) for _ in plan)
        for (path, parameters), (kernel, _) in zip(plan.items(), pairwise(chain(kernels, [None])), strict=True):
            assert kernel is not None
            _execute(path, parameters, out, kernel)
            kernel.shutdown_kernel(now=True)


@contextmanager
def _kernel() -> Iterator[KernelManager]:
    kernel = KernelManager(transport_encryption="auto", client_class="jupyter_client.AsyncKernelClient")
    kernel.start_kernel(extra_arguments=[f"--IPKernelApp.exec_lines={_SLOW_IMPORTS}", "--HistoryManager.enabled=False"])
    try:
        yield kernel
    finally:
        if kernel.has_kernel:
            kernel.shutdown_kernel(now=True)


def _execute(path: Path, parameters: dict[str, Any], out: Path, kernel: KernelManager) -> None:
    target = out / "notebooks" / path.name
    if target.resolve() == path.resolve():
        raise InputError(f"--out {out} would overwrite {path} itself. Choose another folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    print(f"Running {path.stem}", flush=True)
    start = time.perf_counter()
    try:
        notebook = papermill.execute_notebook(
            _braces_kept(path),
            _braces_kept(target),
            parameters,
            progress_bar=sys.stderr.isatty() and {"leave": False},
            stderr_file=sys.stderr,  # the progress of long steps, and any warning
            km=kernel,
        )
    except papermill.PapermillExecutionError as error:
        cause = error.evalue if error.ename == InputError.__name__ else f"{error.ename}: {error.evalue}"
        raise InputError(f"{cause}\nThe failed notebook is kept at {target}") from error
    except DeadKernelError as error:
        raise InputError(
            "The kernel died, perhaps for lack of memory. Finished steps are cached, so the same command resumes.\n"
            f"The failed notebook is kept at {target}"
        ) from error
    nbformat.write(_without_progress_bars(notebook), target)
    print(f"Finished {path.stem} in {time.perf_counter() - start:.0f} s", flush=True)


def _without_progress_bars(notebook: Any) -> Any:
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [out for out in cell.outputs if not (out.get("name") == "stderr" and _is_bar(out.text))]
    return notebook


def _is_bar(text: str) -> bool:
    pieces = text.replace("\x1b[A", "").splitlines()
    return all(not piece.strip() or "%|" in piece for piece in pieces)


def _braces_kept(path: Path) -> str:
    """papermill treats a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")
