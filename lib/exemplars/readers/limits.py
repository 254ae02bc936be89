"""How much the readers accept."""

from exemplars.errors import InputError

LIMITS = {
    "rows": 200_000,
    "features": 10_000,
    "classes": 100,
    "pixels": 100_000_000,
    "cells": 50_000_000,  # of a table
    "values (rows x features)": 200_000_000,
    "bytes": 1_000_000_000,  # of a table or an array, once decompressed
}


def check_limit(count: int, what: str, subject: object, advice: str = "") -> None:
    """Refuse `subject` if it has too many of `what`. A stream is refused as soon as its count passes the limit."""
    if count > LIMITS[what]:
        raise InputError(f"{subject} has {count:,} {what} or more; the limit is {LIMITS[what]:,}. {advice}".strip())


def check_table(rows: int, columns: int, subject: str) -> None:
    """Refuse a table that is too long, too wide or too large. One of its columns is the label."""
    _check_sides(rows, columns - 1, subject)
    check_limit(rows * (columns - 1), "cells", subject, "Use a sample.")


def check_matrix(rows: int, features: int, subject: str) -> None:
    """Refuse a matrix of numbers that is too long, too wide or too large."""
    _check_sides(rows, features, subject)
    check_limit(rows * features, "values (rows x features)", subject, "Use a sample.")


def _check_sides(rows: int, features: int, subject: str) -> None:
    check_limit(rows, "rows", subject, "Use a sample.")
    check_limit(features, "features", subject)
