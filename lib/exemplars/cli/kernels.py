"""A new kernel for each notebook, always of the Python that runs the command."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from multiprocessing import Pipe
from pathlib import Path
from threading import Lock
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from jupyter_client.provisioning import LocalProvisioner

_FLAGS = [
    "--HistoryManager.enabled=False",
    "--IPKernelApp.exec_lines=__import__('gc').set_threshold(50_000)",  # collecting takes a fifth of the imports' time
]
_asking = Lock()


@contextmanager
def started(variables: dict[str, str], forked: bool) -> Iterator[KernelManager]:
    """A running kernel with these environment variables.

    `forked` saves it seconds of imports, on Linux. Once those have been paid for, every kernel is forked.
    """
    kernel = KernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),  # with no installed kernel in sight, it is this Python
        transport_encryption="auto",
        client_class="jupyter_client.AsyncKernelClient",
    )
    if (
        forked or _server.cache_info().currsize
    ) and sys.platform == "linux":  # macOS's own libraries are not safe to fork
        kernel.provisioner = _Forker(parent=kernel, kernel_spec=kernel.kernel_spec)
    kernel.start_kernel(extra_arguments=_FLAGS, env=os.environ | variables)
    try:
        yield kernel
    finally:
        if kernel.has_kernel:
            kernel.shutdown_kernel(now=True)


@cache
def _server() -> tuple[Any, subprocess.Popen]:
    ours, theirs = Pipe()
    command = [sys.executable, str(Path(__file__).with_name("forkserver.py"))]
    return ours, subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True)


class _Forker(LocalProvisioner):
    process: Any

    async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
        with _asking:
            server, _ = _server()
            server.send((cmd[cmd.index("-f") :], options["env"], Path.cwd()))
            self.process = _Fork(server.recv())
        self.pgid = self.process.pid
        return self.connection_info


class _Fork(psutil.Process):
    """What a provisioner needs of a `Popen`."""

    stdin = stdout = stderr = None

    def poll(self) -> int | None:
        return None if self.is_running() else 1

    def send_signal(self, signum: int) -> None:
        """Called only when the kernel's process group has gone, so there is nobody to tell."""
