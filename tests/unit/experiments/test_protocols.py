"""How a protocol fills in the settings."""

import pytest

import exemplars as ex

AUTHORS = ex.Settings(protocol="authors", backend="closed_form")


def test_a_named_setting_overrides_its_protocol_and_the_rest_follow_a_change_of_protocol():
    paper = ex.Settings(protocol="paper", breakers=0.1, hidden=0)
    assert (paper.breakers, paper.hidden, paper.layer, paper.rule2, paper.select) == (0.1, 0, -1, "spam", "both")
    moved = paper.but(protocol="authors")
    assert moved == ex.Settings(protocol="authors", breakers=0.1) and moved.rule2 == "ham"
    assert AUTHORS.but(select="both").but(protocol="tuned").select == "both"
    assert AUTHORS.but(protocol="tuned", backend=None) == ex.Settings()
    with pytest.raises(ex.InputError, match="Did you mean 'authors'"):
        ex.Settings(protocol="author")


def test_the_damping_is_what_lissas_steps_do_to_a_flat_direction():
    for l2 in (1e-4, 1e-2):
        estimate = 1.0
        for _ in range(1800):
            estimate = 1 + estimate - (2 * l2 + 0.001) * estimate / 10
        assert AUTHORS.but(l2=l2).damping == float(f"{10 / estimate:.2g}")
    assert AUTHORS.but(damping=1e-4).but(l2=0.01).damping == 1e-4 and AUTHORS.but(protocol="exact").damping is None
