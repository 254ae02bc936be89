"""How much the readers accept."""

from exemplars.errors import InputError

LIMITS = {
    "rows": 200_000,
    "features": 10_000,
    "classes": 100,
    "pixels": 100_000_000,
    "cells": 50_000_000,  # of a table, where each is a Python object while it is read
    "values (rows x features)": 200_000_000,
    "bytes": 1_000_000_000,  # of a table or an array, once decompressed
}


def check_limit(count: int, what: str, subject: object, advice: str = "") -> None:
    """Refuse `subject` if it has too many of `what`. A stream is refused as soon as its count passes the limit."""
    if count > LIMITS[what]:
        raise InputError(f"{subject} has {count:,} {what} or more; the limit is {LIMITS[what]:,}. {advice}".strip())


def check_shape(rows: int, features: int, subject: str, product: str = "values (rows x features)") -> None:
    """Refuse a matrix that is too long, too wide or too large."""
    check_limit(rows, "rows", subject, "Use a sample.")
    check_limit(features, "features", subject)
    check_limit(rows * features, product, subject, "Use a sample.")
