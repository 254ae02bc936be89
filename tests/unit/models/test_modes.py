import torch

from exemplars.models.modes import seeded


def test_the_generator_of_apples_gpu_is_seeded_and_put_back(monkeypatch):
    """A user's `retrain` may draw from it. A generator on the CPU stands in for it here."""
    generator = torch.Generator().manual_seed(5)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "get_rng_state", generator.get_state)
    monkeypatch.setattr(torch.mps, "set_rng_state", generator.set_state)
    monkeypatch.setattr(torch.mps, "manual_seed", generator.manual_seed)
    with seeded(7):
        assert generator.initial_seed() == 7
    assert generator.initial_seed() == 5
