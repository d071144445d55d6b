"""The `senden` command. Heavy libraries are imported inside commands, so help answers at once."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from threading import Event

from cyclopts import App, CycloptsError

from senden._support.dataclass_cache import cached_dataclasses
from senden._support.errors import FitError, InputError
from senden.cli import (
    allocate,
    budget,
    forecast,
    health,
    init,
    inspect,
    report,
    score,
    serve,
    train,
)
from senden.cli.common import printable

app = App(
    name="senden",
    help="Turn advertising history into conversion rates, budget shares and TV schedules.",
)
_GROUPS = (train, score, forecast, budget, allocate, inspect, health, report, serve)
for _order, _command in enumerate([init.init, *(c for group in _GROUPS for c in group.COMMANDS)]):
    app.command(_command, sort_key=_order)
app.command(
    "senden.cli.tv:app",
    name="tv",
    help="Learn how a station's planners place spots, and draft schedules.",
)


def start() -> None:
    """The console script: `main`, in a process that is tuned for it."""
    # Imports make a great many objects, none of them garbage.
    gc.set_threshold(500_000)
    # A thread that is back from NumPy or Polars would wait 5 ms for one that runs Python.
    sys.setswitchinterval(0.0002)
    # As `one_blas_thread`, but for the whole command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform == "linux":
        _reuse_memory()
    atexit.register(_skip_teardown, succeeded := Event())  # first, so that it is called last
    with cached_dataclasses():
        main()
    succeeded.set()


def _skip_teardown(succeeded: Event) -> None:
    """Python would free every module and array in turn, which takes a tenth of a short command."""
    if succeeded.is_set():
        with suppress(OSError):  # the usual exit reports this
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)


def _reuse_memory() -> None:
    """glibc would give each column's memory back to the system, and fault it in for the next."""
    trim_threshold, mmap_threshold, most_arenas = -1, -3, -8
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(trim_threshold, 128 << 20)
        set_option(mmap_threshold, 32 << 20)
        set_option(most_arenas, 1)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, exit_on_error=False, result_action="return_value")
    except CycloptsError:
        sys.exit(2)
    except InputError as error:
        print(printable(f"senden: {error}"), file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:  # as in `senden models | head`; the last flush must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (FitError, OSError) as error:
        print(printable(f"senden: {error}"), file=sys.stderr)
        sys.exit(1)
