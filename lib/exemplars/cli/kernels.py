"""A new kernel for each notebook, always of the Python that runs the command."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager


@contextmanager
def started(variables: Mapping[str, str]) -> Iterator[KernelManager]:
    """A running kernel with these extra environment variables. It is started as papermill would start it."""
    kernel = KernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),  # with no installed kernel in sight, it is this Python
        transport_encryption="auto",
        client_class="jupyter_client.AsyncKernelClient",
    )
    kernel.start_kernel(extra_arguments=["--HistoryManager.hist_file=:memory:"], env={**os.environ, **variables})
    try:
        yield kernel
    finally:
        if kernel.is_alive():
            # `shutdown_kernel` would first interrupt it, which a kernel that is still replying logs as an error.
            kernel.request_shutdown()
            kernel.finish_shutdown()
        kernel.cleanup_resources()
