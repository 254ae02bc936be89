"""A script that imports the large packages once, and forks a new kernel for each request on its standard input.

It never imports this library, and runs no notebook's code. It ends with the command, and its kernels end with it.
"""

import gc
import os
import signal
import sys
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

_PRELOADED = "ipykernel.kernelapp pandas numpy torch torch._dynamo captum.influence matplotlib.figure sklearn.ensemble"


def serve() -> None:
    """Returns in the server when the command has ended, and in a fork when its kernel has."""
    sys.path = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
    gc.disable()
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")  # a kernel's, and read on import
    kernelapp, pandas, numpy, torch, *_ = map(import_module, _PRELOADED.split())
    pandas.options.display.max_columns = 20  # as in any notebook: on import, pandas saw a terminal
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # no kernel lingers as a zombie
    with Connection(0) as runner:
        while True:
            try:
                arguments, environment, folder = runner.recv()
            except EOFError:
                return
            if not os.fork():
                os.setsid()
                runner.send(os.getpid())
                break
    os.open(os.devnull, os.O_RDONLY)  # takes the place of the standard input
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    numpy.random.seed()  # or every kernel would draw the same numbers
    torch.seed()
    kernelapp.launch_new_instance(arguments, parent_handle=os.getppid())


if __name__ == "__main__":
    serve()
