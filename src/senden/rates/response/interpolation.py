"""Reading curves that are tabulated on an even grid, one to a row."""

import numpy as np

from senden._support.arrays import Array, Floats, Ints, clipped


def interpolated(table: Floats, place: Floats, rows: Ints | None = None) -> Floats:
    """Linearly at `place`, which counts columns, continuing the end pieces.

    Its first axis runs along `rows`, which by default are all the table's.
    """
    rows, width = np.arange(len(table)) if rows is None else rows, table.shape[1]
    column = clipped(place, 0, width - 2).astype(np.intp)
    cell = column + along(rows * width, place)
    low = table.take(cell)
    read: Floats = low + (table.take(cell + 1) - low) * (place - column)
    return read


def along(figure: Array, like: Floats) -> Array:
    """A holder's figure, shaped to combine with `like`."""
    return figure.reshape(-1, *[1] * (like.ndim - 1))
