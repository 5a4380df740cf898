"""Turn a user's table or files into `Readings`.

Each source becomes a `Table` of columns (`memory`, `files`). `roles` makes a `Plan` that says which
columns hold ids, times and values, and `reshape` follows it with the help of `ids`, `times` and `numbers`.
"""

import os

from streamkin.inputs.dataset import Dataset
from streamkin.inputs.layout import DEFAULTS, Layout

__all__ = ["Dataset", "Layout", "load"]


def load(data: object, layout: Layout = DEFAULTS) -> Dataset:
    """Read a pandas, Polars or Arrow table, a dict of arrays, a path or a list of paths.

    >>> [len(chunk) for chunk in load({"time": [1, 2], "a": [0.5, 0.6], "b": [0.1, None]})]
    [3]
    """
    if isinstance(data, Dataset):
        return data
    # Imported here, so that `--help` pays for no reader and a live fleet for no file format.
    if isinstance(data, (str, os.PathLike, list, tuple)):
        import streamkin.inputs.files as files

        return files.load_files(data if isinstance(data, (list, tuple)) else [data], layout)
    import streamkin.inputs.memory as memory

    return memory.load_table(data, layout)
