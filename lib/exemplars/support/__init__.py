"""Plumbing that knows nothing of explanations: arrays, the cache, files, jobs, progress and devices."""
