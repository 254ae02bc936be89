import gc
import os

import numpy as np
import pytest

from exemplars import paths

# The tests run side by side, one process to a core. torch reads this when it is first imported.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test reads the user's cache or data, or writes to the checkout."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base  # so that each result is computed once
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("EXEMPLARS_")]:
            patch.delenv(name)
        patch.setenv("EXEMPLARS_CACHE", str(shared / "cache"))
        patch.setenv("EXEMPLARS_OUT", str(tmp_path_factory.mktemp("out")))
        yield


@pytest.fixture(autouse=True)
def no_earlier_run():
    """`begin` notes a run's folder and parameters for the whole process, and no later test should inherit them."""
    yield
    vars(paths.run).update(vars(paths.Run()))


@pytest.fixture
def kronfluence(monkeypatch):
    """Skips without the extra. It collects garbage after every step, which takes far longer than a test's own work."""
    pytest.importorskip("kronfluence")
    monkeypatch.setattr(gc, "collect", lambda *_: 0)


@pytest.fixture
def blobs():
    """Makes overlapping Gaussian classes: training rows, their labels, and twelve more rows."""

    def make(rows=80, features=6, classes=2, seed=0):
        rng = np.random.default_rng(seed)
        y = np.arange(rows + 12) % classes
        x = rng.normal(size=(classes, features))[y] * 2 / features**0.5 + rng.normal(size=(rows + 12, features))
        return x[:rows], y[:rows], x[rows:]

    return make
