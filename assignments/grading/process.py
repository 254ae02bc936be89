"""Start a worker in a Python environment of its own, and stop it when it overruns."""

import json
import os
import queue
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
import venv
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from grading.sources import DATA, SOURCES

WORKER = Path(__file__).with_name("worker.py")
MOST_GIGABYTES = 2
_POLL_SECONDS = 0.1
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@dataclass(frozen=True)
class Reply:
    """What came of one request. With every field empty, it ran to its end."""

    error: str = ""  # the name of the exception
    message: str = ""
    is_hint: bool = False  # the error is an assert of ours
    line: str = ""  # the student's line on which it arose
    defined: list[str] = field(default_factory=list)  # the answers that a statement defined
    missing: list[str] = field(default_factory=list)  # the answers that a check needs and did not find
    stopped: str = ""  # why the process is gone, such as "crashed Python"
    timed_out: bool = False

    @property
    def succeeded(self) -> bool:
        return not (self.error or self.missing or self.stopped)

    @property
    def error_text(self) -> str:
        return f"{self.error}: {self.message}" if self.message else self.error


class WorkerProcess:
    """A new Python, in a temporary folder with the data."""

    def __init__(self, cancelled: threading.Event) -> None:
        self._cancelled = cancelled
        self._folder = tempfile.TemporaryDirectory(prefix="marking-", ignore_cleanup_errors=True)
        folder = Path(self._folder.name)
        (folder / "work").mkdir()
        for path in DATA:
            shutil.copy(path, folder / "work")
        python = _throwaway_python(folder / "environment")
        self._process = psutil.Popen(
            [python, "-P", WORKER],
            cwd=folder / "work",
            env=_variables(python, folder),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the grader, and must not look like a student's crash
        )
        self._replies: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, request: dict[str, object], timeout: float) -> Reply:
        """Send a request, and wait for the reply. If that says `stopped`, close this process."""
        try:
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
            return self._wait(timeout)
        except (OSError, psutil.NoSuchProcess):
            return Reply(stopped="crashed Python")

    def close(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in [*self._process.children(recursive=True), self._process]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()
        self._folder.cleanup()

    def _listen(self) -> None:
        with self._process.stdout as replies:
            for line in replies:
                self._replies.put(line)

    def _wait(self, timeout: float) -> Reply:
        clock = FairClock(self._process)
        while not self._cancelled.is_set():
            with suppress(queue.Empty):
                return Reply(**json.loads(self._replies.get(timeout=_POLL_SECONDS)))
            if self._process.poll() is not None:
                return Reply(stopped="crashed Python")
            if self._process.memory_info().rss > MOST_GIGABYTES * 2**30:
                return Reply(stopped=f"used over {MOST_GIGABYTES} GB of memory")
            if clock.tick() > timeout:
                return Reply(stopped=f"ran for over {timeout} seconds", timed_out=True)
        raise CancelledError


class FairClock:
    """Counts the seconds that a process computes or sleeps, and not those that it waits for a busy processor."""

    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self._wall = time.monotonic()
        self._cpu = self._cpu_seconds()
        self._seconds = 0.0

    def tick(self) -> float:
        """Look at the process, and return its seconds so far."""
        wall = time.monotonic()
        cpu = self._cpu_seconds()
        # Only Linux tells a sleeping process from one that is waiting its turn.
        is_asleep = self._process.status() == psutil.STATUS_SLEEPING if psutil.LINUX else cpu == self._cpu
        self._seconds += wall - self._wall if is_asleep else cpu - self._cpu
        self._wall = wall
        self._cpu = cpu
        return self._seconds

    def _cpu_seconds(self) -> float:
        times = self._process.cpu_times()
        return times.user + times.system


def _throwaway_python(folder: Path) -> Path:
    """An empty virtual environment that can import the teacher's packages. What pip does to it goes with it."""
    venv.create(folder, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": str(folder), "platbase": str(folder)})
    borrowed = [path for path in sys.path if Path(path).is_absolute() and Path(path).resolve() != SOURCES]
    Path(paths["purelib"], "borrowed.pth").write_text("\n".join(borrowed), "utf-8")
    return Path(paths["scripts"], "python")


def _variables(python: Path, folder: Path) -> dict[str, str]:
    variables = dict(os.environ)
    variables.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    variables.update(
        PATH=os.pathsep.join([str(python.parent), os.defpath]),  # without the teacher's pip and conda
        VIRTUAL_ENV=str(python.parents[1]),
        PIP_PYTHON=str(python),
        PIP_NO_INDEX="1",
        IPYTHONDIR=str(folder / "ipython"),
        MPLBACKEND="agg",
        PYTHONBREAKPOINT="0",
        PYTHONHASHSEED="0",  # so that an answer that depends on a set's order gets the same marks every time
    )
    return variables
