"""A text file whose cells are set off by commas, semicolons, tabs or bars."""

import csv
import re
from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from exemplars.errors import InputError
from exemplars.readers.grids import HEAD, Grid, find_header, from_rows
from exemplars.readers.limits import LIMITS, check_shape
from exemplars.readers.reading import Reading

_BARE_QUOTE = re.compile(r'"(?!([^"]|"")*"$)')  # a cell that opens with a quote, yet is not quoted as CSV writers do


def from_text(path: Path, reading: Reading) -> Grid:
    """The separator is the one that gives a header with the label, and the most rows of its length."""

    def rows(separator: str, **dialect: Any) -> Iterator[list]:
        done, limit = 0, csv.field_size_limit(2**31 - 1)  # the default is shorter than some documents
        try:
            with path.open(encoding=reading.encoding) as file:
                lines = (line.removeprefix("\ufeff") for line in file)
                reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)
                for row in reader:
                    done = reader.line_num
                    yield row[: LIMITS["features"] + 2]  # enough to be refused
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"Cannot read {path.name} as {reading.encoding} text. Set `encoding` to the one it was saved in, "
                "such as cp1252 or utf-16, or save it as CSV UTF-8."
            ) from error
        except csv.Error as error:
            raise InputError(
                f"{path.name} has a stray quote in the row that starts on line {done + 1}. "
                'Put quotes around the whole cell, and double those inside it: "a ""quoted"" word".'
            ) from error
        finally:
            csv.field_size_limit(limit)

    def fit(separator: str) -> tuple[bool, int]:
        head = list(islice(rows(separator), HEAD))
        found, named, start = find_header(head, reading.sought)
        return found, sum(len(row) == len(head[start]) for row in head) if named > 1 else 0

    separator = max("\t;,|", key=fit)
    dialect: dict[str, Any] = {"strict": True}
    if separator == "\t":  # often written without quoting, and then a text may open a quote that it never closes
        unquoted = dropwhile(lambda row: len(row) < 2, rows("\t", quoting=csv.QUOTE_NONE))
        shapes = {(len(row), any(map(_BARE_QUOTE.match, row))) for row in unquoted if any(row)}
        if len(dict(shapes)) == 1 and max(shapes)[1]:
            dialect = {"quoting": csv.QUOTE_NONE}
            reading.note("The file does not quote its cells, so quotation marks were read as part of the text.")
    if path.stat().st_size > LIMITS["cells"] / 5:  # count a large file's cells before keeping any
        start = find_header(list(islice(rows(separator), HEAD)), reading.sought)[2] + reading.header
        for count, row in enumerate(filter(any, islice(rows(separator, **dialect), start, None)), 1):
            check_shape(count, len(row) - 1, path.name, "cells")
    return from_rows(rows(separator, **dialect), path, reading, separator)
