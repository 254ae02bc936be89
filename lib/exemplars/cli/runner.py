"""Execute one notebook through papermill."""

import sys
import time
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from traitlets.config import Config

from exemplars.errors import InputError


def execute(path: Path, parameters: dict[str, Any], out: Path) -> None:
    """Run a notebook into `out/notebooks/`. If it fails, it is kept there as far as it got."""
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
            shutdown_kernel="immediate",
            config=Config(KernelManager={"transport_encryption": "auto"}),
        )
    except papermill.PapermillExecutionError as error:
        cause = error.evalue if error.ename == InputError.__name__ else f"{error.ename}: {error.evalue}"
        raise InputError(f"{cause}\nThe failed notebook is kept at {target}") from error
    except DeadKernelError as error:
        raise InputError(
            "The kernel was interrupted or ran out of memory. Finished steps are cached, so the same command resumes.\n"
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
