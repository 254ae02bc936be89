"""`wrap`: users' torch, transformers and scikit-learn models, their inputs, and the two checks of what is accepted."""
