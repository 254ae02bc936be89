"""Our own explainers, which go beyond the paper: `local`, `shortlist` and `if_knn`."""
