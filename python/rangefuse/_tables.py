"""Tables in memory, and their way to the native module: as files, so that one reader serves both."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rangefuse import _native

StrPath: TypeAlias = str | os.PathLike[str]
Columns: TypeAlias = dict[str, NDArray[Any]]


class Frame(Protocol):
    """Columns by name, as a dict of sequences or a pandas DataFrame has them."""

    def keys(self) -> Iterable[Any]: ...

    def __getitem__(self, name: Any, /) -> Any: ...


Table: TypeAlias = Frame | NDArray[np.void]


@dataclass(eq=False, repr=False)
class Recording:
    """A recording in memory. Each table is a dict of arrays, a data frame or a structured array.

    The columns and units are those of a recording's files, or other usual names with a unit, as in `distance_mm`.
    """

    ranges: Table
    """t, anchor, range[, rx_power, fp_power, tag]"""
    anchors: Table | None = None
    """anchor, x, y[, z, offset, sigma]"""
    imu: Table | None = None
    """t, ax, ay, az[, gx, gy, gz, mx, my, mz, qw, qx, qy, qz, heading, tag]"""
    truth: Table | None = None
    """t, x, y[, z, qw, qx, qy, qz, tag]"""

    def __repr__(self) -> str:
        tables = {name: columns_of(name, table) for name, table in vars(self).items() if table is not None}
        rows = (f"{name}: {len(next(iter(columns.values())))} rows" for name, columns in tables.items())
        return f"<Recording {', '.join(rows)}>"


def columns_of(name: str, table: Table) -> Columns:
    if isinstance(table, np.ndarray):
        keys: Iterable[Any] = table.dtype.names or ()
    else:
        # A polars frame lists its names only as `columns`.
        keys = table.keys() if hasattr(table, "keys") else getattr(table, "columns", ())
    columns = {str(key): np.asarray(table[key]) for key in keys}
    shapes = {key: column.shape for key, column in columns.items()}
    if len(set(shapes.values())) != 1 or any(len(shape) != 1 for shape in shapes.values()):
        raise _native.Error(f"{name}: expected named columns of one length, but found {shapes or 'no names'}")
    return columns


def cells_of(column: NDArray[Any]) -> NDArray[np.float64] | list[str]:
    """Whole numbers and dates go as text, which keeps every digit."""
    if column.dtype.kind == "m":
        column = column / np.timedelta64(1, "s")
    if column.dtype.kind == "f":
        return np.ascontiguousarray(column, np.float64)
    if column.dtype.kind != "O":
        return list(column.astype(str).tolist())
    return ["" if text in ("None", "nan", "<NA>", "NaT") else text for text in map(str, column)]


class Files:
    """Gives a path for whatever stands for a file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str, source: StrPath | Table | Recording) -> Path:
        if isinstance(source, str | os.PathLike):
            return Path(source)
        path = self.folder / name
        if isinstance(source, Recording):
            path.mkdir()
            for part, table in vars(source).items():
                if table is not None:
                    self.path(f"{name}/{part}.csv", table)
        else:
            columns = columns_of(name, source)
            _native.write_table(path, list(columns), [cells_of(column) for column in columns.values()])
        return path

    def words(self, options: Mapping[str, Any]) -> list[str]:
        """Keyword arguments as the command's options."""
        words = []
        for name, given in options.items():
            option = "--" + name.replace("_", "-")
            if name in ("anchors", "imu") and given is not None:
                given = self.path(name, given)
            for value in given if isinstance(given, list | tuple) else [given]:
                if value is not None and value is not False:
                    words.append(option if value is True else f"{option}={value}")
        return words


@contextmanager
def scratch() -> Iterator[Files]:
    with tempfile.TemporaryDirectory(prefix="rangefuse-", ignore_cleanup_errors=True) as folder:
        try:
            yield Files(Path(folder))
        except _native.Error as error:
            error.args = (str(error).replace(folder + os.sep, ""),)
            raise
