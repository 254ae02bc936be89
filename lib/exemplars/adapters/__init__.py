"""`wrap`: users' PyTorch, transformers and scikit-learn models, as the plain `Trained` that the explainers take.

Start at `wrapping.py`, which hands a model to `networks.py` or to `estimators.py`. Two checks decide what is accepted.
`probing.py` asks whether we compute with the user's own model, and `training.py` whether it was trained as we assume.
"""
