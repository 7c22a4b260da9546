"""Weka's ARFF files. SciPy's reader refuses accents and late quotes, and drops surplus cells."""

import shlex

import pandas as pd

from neuroevo import InputError


def arff_cells(text: str) -> pd.DataFrame:
    """Return an ARFF file's cells as `read_cells` does. The first row names the attributes."""
    lines = ((k, line.strip()) for k, line in enumerate(text.split("\n"), 1))
    content = ((k, line) for k, line in lines if line and not line.startswith("%"))
    names, nominal = list[str](), []
    for number, line in content:
        keyword = line.split()[0].lower()
        if keyword == "@data":
            break
        if keyword == "@attribute":
            words = _words(number, line.replace("{", " {", 1), " \t")
            if len(words) < 3 or words[2].lower() == "relational":
                raise InputError(f"Line {number} declares no plain attribute. Save it as CSV.")
            if words[2].startswith("{"):
                nominal.append(len(names))
            names.append(words[1])
    else:
        raise InputError("It is not ARFF, since it has no @data line.")
    rows = [names]
    for number, line in content:
        if line.startswith("{"):
            raise InputError(f"Line {number} is a sparse row, which is not read. Save it as CSV.")
        rows.append(_words(number, line, ", \t"))
        if len(rows[-1]) != len(names):
            raise InputError(
                f"Line {number} has {len(rows[-1])} values for {len(names)} attributes. Fix it: "
                "write ? for a missing value, and quote one that has a space."
            )
    cells = pd.DataFrame(rows, dtype=object)
    cells.attrs["nominal"] = nominal
    return cells


def _words(number: int, line: str, separators: str) -> list[str]:
    if not any(mark in line for mark in "'\"%\\"):
        return (line.replace(",", " ") if "," in separators else line).split()
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace, lexer.whitespace_split = separators, True
    lexer.commenters, lexer.escapedquotes = "%", "'\""
    try:
        return list(lexer)
    except ValueError:
        raise InputError(f"Line {number} has a stray quote. Close or remove it.") from None
