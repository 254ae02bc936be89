"""`?` is enough: each public function and class lists its parameters and what it returns, and its example runs."""

import doctest
import inspect
import pkgutil
import re
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString

import exemplars as ex

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text("utf-8")
ROWS = re.findall(r"^\| `(exemplars[\w.]*)` \|(.*)", PAGE, re.M)
PUBLIC = [f"{module}.{name}" for module, names in ROWS for name in re.findall(r"`(\w+)`", names)]
CALLABLE = [name for name in PUBLIC if callable(pkgutil.resolve_name(name))]
OPEN_ENDED = [ex.begin, ex.Settings.but, ex.Study.varied]  # they take names that a notebook or a plug-in makes up


def documented(thing):
    return NumpyDocString(inspect.getdoc(thing) or "")


def public_methods(thing):
    members = inspect.getmembers(thing, callable) if inspect.isclass(thing) else []
    methods = [member for name, member in members if not name.startswith("_") and inspect.isroutine(member)]
    return [method for method in methods if str(getattr(method, "__module__", "")).startswith("exemplars")]


def check_signature(thing):
    parameters = [each for each in inspect.signature(thing).parameters.values() if each.name not in ("self", "cls")]
    if thing not in OPEN_ENDED:
        assert all(each.kind != each.VAR_KEYWORD for each in parameters), f"{thing.__qualname__} hides its arguments"
    listed = {name.strip("* \\") for entry in documented(thing)["Parameters"] for name in entry.name.split(",")}
    assert listed == {each.name for each in parameters}, thing.__qualname__
    if inspect.isroutine(thing) and inspect.signature(thing).return_annotation not in (None, "None"):
        assert documented(thing)["Returns"] or documented(thing)["Yields"], f"{thing.__qualname__} lacks Returns"


@pytest.mark.parametrize("name", CALLABLE)
def test_it_lists_its_parameters_and_what_it_returns(name):
    thing = pkgutil.resolve_name(name)
    if not (inspect.isclass(thing) and issubclass(thing, Exception)):
        check_signature(thing)
    for method in public_methods(thing):
        check_signature(method)


@pytest.mark.parametrize("name", CALLABLE)
def test_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestFinder().find(pkgutil.resolve_name(name), name, globs={})
    assert any(each.examples for each in examples)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    registries = [(registry, dict(registry)) for registry in (ex.EXPLAINERS, ex.METRICS, ex.DATASETS, ex.MODELS)]
    try:
        assert sum(runner.run(each).failed for each in examples) == 0
    finally:
        for registry, before in registries:
            registry.clear()
            registry.update(before)
