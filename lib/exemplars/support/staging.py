"""Under plain papermill, hold a notebook's files back until it has finished, as `exemplars run` does.

No code of ours runs in papermill's process, so the kernel has to tell for itself how the run ends:

- A cell that raises an error fails the run, and its files are dropped.
- After the last cell, papermill asks the kernel for its details. That request marks a finished run.
- A kernel that is shut down without either was interrupted between two cells, or else was run to its end by another
  tool, such as nbconvert. Its files replace the earlier ones only if none of those would be lost.
"""

import atexit
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from exemplars import paths
from exemplars.errors import InputError
from exemplars.support import files, run_folder

if TYPE_CHECKING:
    from ipykernel.zmqshell import ZMQInteractiveShell
    from IPython.core.interactiveshell import ExecutionResult

_runs: list["_StagedRun"] = []


def is_unattended(shell: object) -> bool:
    """Whether a program runs the cells, and no person: only a person's front end can answer `input()`."""
    kernel = getattr(shell, "kernel", None)
    return kernel is not None and kernel.get_parent().get("content", {}).get("allow_stdin") is False


def start(shell: "ZMQInteractiveShell", name: str) -> None:
    """Lock the run's folder, and send the files that the notebook saves to a stage until it has finished.

    `name` is the notebook's. Notebooks without one cannot be told apart, so none of them deletes an earlier file.
    """
    folder = paths.results_dir().absolute()
    for earlier in _runs:  # the notebook has called `begin` before
        if earlier.is_open and earlier.folder == folder:
            return
        earlier.finish()
    _runs.append(_StagedRun(shell, folder, name))


class _StagedRun:
    def __init__(self, shell: "ZMQInteractiveShell", folder: Path, name: str) -> None:
        self.folder = folder
        self._kernel = shell.kernel
        self._name = name
        self._failed = False
        self._maker = f"{name}.papermill"
        self._lock = ExitStack()
        self._lock.enter_context(run_folder.locked(self.folder.parent))
        self._stage = Path(tempfile.mkdtemp(prefix="exemplars-"))
        paths.run.stage = self._stage
        paths.run.reserved = files.made_by_others(self.folder, self._maker)

        self._answer_kernel_info = self._kernel.shell_handlers["kernel_info_request"]
        self._kernel.shell_handlers["kernel_info_request"] = self._after_last_cell
        shell.events.register("post_run_cell", self._after_cell)
        atexit.register(self._at_shutdown)

    @property
    def is_open(self) -> bool:
        """Whether files still go to this run's stage."""
        return paths.run.stage == self._stage

    def finish(self) -> None:
        """Replace the earlier run's files by this run's, unless a cell has failed."""
        if not self.is_open:
            return
        staged = files.read_all(self._stage)
        shutil.rmtree(self._stage)
        paths.run.stage = None
        paths.run.reserved = set()
        with self._lock:
            if not self._failed:
                # The user may have edited a file in the meantime.
                made = {files.free_name(self.folder, name, data): data for name, data in staged.items()}
                with files.switching(self.folder) as switch:
                    switch.replace(self.folder, self._maker, made, keep_rest=not self._name)

    def _after_cell(self, result: "ExecutionResult") -> None:
        error = result.error_before_exec or result.error_in_exec
        ends_early = isinstance(error, SystemExit) and not error.code  # which papermill takes for a success
        if error and not ends_early:
            self._failed = True

    def _after_last_cell(self, *request: object) -> object:
        try:
            self.finish()
        except (InputError, OSError) as error:
            self._kernel.log.error("The results were not saved, and the earlier ones stay. %s", error)
            os._exit(1)  # no cell is left to fail, and papermill must not report a success
        return self._answer_kernel_info(*request)

    def _at_shutdown(self) -> None:
        if not self.is_open:
            return
        loses_nothing = all((self._stage / name).exists() for name in files.made_by(self.folder, self._maker))
        if self._failed or loses_nothing:
            self.finish()
        else:
            self._kernel.log.error("The earlier results stay in %s. This run's are in %s.", self.folder, self._stage)
