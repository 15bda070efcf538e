"""From a column of text to numbers, positions or flags."""

import numpy as np
import pandas as pd

NUMBER = r"[-+−]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?"
YES, NO = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
FLAGS = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
ALL_DIGITS = "|".join(rf"[0-9]\.[0-9]{{{power},}}E\+0{power}" for power in range(10))  # 1.25E+02, but not 1.2E+02
WHOLE = rf"[0-9]{{1,15}}(?:[.,]0+)?|[0-9](?:\.[0-9]+)?e\+0[0-9]|{ALL_DIGITS}"  # R's 1e+06, in lower case, is exact
GROUPED = r"[0-9]{1,3}(?:[,.'’\s][0-9]{3}){1,4}"


def as_text(column: pd.Series) -> pd.Series:
    """Trim each distinct value once, since a table of links repeats few names millions of times."""
    codes, values = pd.factorize(column)
    text = np.array([*(str(value).strip() for value in values), ""], dtype=object)[codes]  # a missing value is -1
    return pd.Series(text, name=column.name, dtype=object)


def as_numbers(column: pd.Series, argument: str) -> pd.Series:
    """Turn text into finite numbers, with a decimal comma if some value can mean nothing else."""
    text = column.str.replace("−", "-")
    commas = text[text.str.contains(",")]
    if not commas.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+").all() and not text.str.contains(".", regex=False).any():
        text = text.str.replace(",", ".")
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    if (bad := ~np.isfinite(numbers)).any():
        raise ValueError(
            f"`{argument}` has {column[bad].iloc[0]!r} as a {column.name}. "
            "Write plain numbers, with a decimal point and no thousands separator."
        )
    return numbers


def as_positions(column: pd.Series, argument: str) -> pd.Series:
    """Turn text into whole numbers from 0 up, whose digits may be grouped in threes.

    A spreadsheet's ``1.82E+08`` is refused, since it has lost digits.
    """
    text = column
    if not column.str.fullmatch(WHOLE).all():
        text = column.mask(column.str.fullmatch(GROUPED), column.str.replace(r"\D", "", regex=True))
    numbers = pd.to_numeric(text.where(text.str.fullmatch(WHOLE)).str.replace(",", "."))
    if (bad := numbers % 1 != 0).any():
        raise ValueError(
            f"`{argument}` has {column[bad].iloc[0]!r} as a {column.name}. Write whole numbers, with all their digits."
        )
    return numbers.astype(np.int64)


def as_flags(column: pd.Series, argument: str, blank: bool) -> pd.Series:
    """Turn yes and no, in any usual spelling, into True and False."""
    flags = column.str.casefold().map(FLAGS | {"": blank})
    if (bad := flags.isna()).any():
        raise ValueError(f"`{argument}` has {column[bad].iloc[0]!r} under {column.name!r}. Write True or False.")
    return flags.astype(bool)
