"""Notebook 02 states the correlations that its run saved."""

from findings import result, states


def test_02():
    correlation = result("explainer_checks_cats-dogs").set_index("estimate")["correlation"].map("{:.2f}".format)
    states("02", correlation["if"], under="Four explainers")
    states("02", correlation["first guess"], under="A first guess")
    states("02", correlation["if"], under="IF: influence functions")
    states("02", correlation["dm"], under="DM: Datamodels")
