"""The methods that `dataclasses` writes, kept as Python keeps compiled modules.

It compiles up to six for each class at each import, which was a tenth of a whole `senden run`.
"""

import dataclasses
import marshal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from senden import __version__
from senden._support.atomic_write import write_atomically

_FILE = Path(cache_from_source(__file__)).with_suffix(f".{__version__}.methods")


@contextmanager
def cached_dataclasses(file: Path = _FILE) -> Iterator[None]:
    """Code is found by its whole source, so none can be stale. This affects the whole process."""
    compiled: dict[str, bytes] = {}
    with suppress(OSError, EOFError, ValueError, TypeError):
        compiled |= marshal.loads(file.read_bytes())
    known = len(compiled)

    def execute(source: str, *namespaces: Any) -> None:
        if source not in compiled:
            compiled[source] = marshal.dumps(compile(source, "<string>", "exec"))
        exec(marshal.loads(compiled[source]), *namespaces)

    vars(dataclasses)["exec"] = execute  # comes before the built-in, for that module alone
    try:
        yield
    finally:
        del vars(dataclasses)["exec"]
        if len(compiled) > known:
            with suppress(OSError):  # a read-only container has nowhere to keep a cache
                write_atomically(file, marshal.dumps(compiled))
