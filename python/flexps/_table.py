"""A named table's rows, as NumPy arrays."""

import ctypes
from collections.abc import Sequence
from contextlib import suppress
from ctypes import byref, c_uint64, c_void_p
from typing import Any, Literal, NamedTuple, Optional, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import Denied, Forked, Invalid, NotFound
from ._native import Handle, check, choice, count, library
from ._ticket import Ticket

Array = NDArray[Any]

# An array of 64-bit keys, of any shape; or of a dense table also a slice, or None for all rows.
Keys = Union[ArrayLike, slice, None]


class Progress(NamedTuple):
    clock: int  # how many steps this client has ended
    slowest: int  # the clock of the slowest client
    clients: int  # that are alive and have not left


class _Selection(NamedTuple):
    rows: _native.Rows
    shape: tuple[int, ...]
    keys: Optional[Array]  # kept alive for `rows`


def _key_array(keys: ArrayLike) -> Array:
    """A negative key stands for its 64 bits, as the hashes of NumPy and PyTorch do."""
    array = np.asarray(keys)
    if array.dtype.kind not in "iu" and isinstance(keys, Sequence) and all(
            type(key) is int and -2**63 <= key < 2**64 for key in keys):
        array = np.array([key % 2**64 for key in keys], np.uint64)  # NumPy had made floats of them
    if array.dtype.kind not in "iu":
        raise Invalid(f"keys: expected whole numbers of at most 64 bits, not {array.dtype}")
    return np.require(array, np.uint64 if array.dtype.kind == "u" else np.int64, ["C", "A"])


class Table:
    """A handle on a named table, from Cluster.create or Cluster.open. Threads may share it.

    Values have the shape of the keys, and then the table's width; a width of 1 may be left out.
    Each call with _async in its name returns a Ticket at once.
    """

    def __init__(self, name: str, pointer: c_void_p) -> None:
        self._handle = Handle(pointer, library.flexps_close)
        spec = library.flexps_spec_of(pointer).contents
        self.name = name
        self.width: int = spec.width
        self.rows: Optional[int] = spec.rows or None  # None if it is sparse
        self.dtype: np.dtype[Any] = np.dtype(_native.TYPES[spec.type])
        self._type: int = spec.type
        self._has_pushed = False  # since the last flush

    def _select(self, keys: Keys) -> _Selection:
        if keys is not None and not isinstance(keys, slice):
            array = _key_array(keys)
            rows = _native.Rows(array.ctypes.data, 0, array.size, self.width, self._type)
            return _Selection(rows, (*array.shape, self.width), array)
        span = keys or slice(None)
        first, end = span.start or 0, self.rows if span.stop is None else span.stop
        if end is None or span.step not in (None, 1) or not 0 <= first <= end:
            raise Invalid(f"table {self.name}: expected keys, or of a dense table a rising slice")
        rows = _native.Rows(None, count("start", first), count("stop", end) - first, self.width,
                            self._type)
        return _Selection(rows, (rows.count, self.width), None)

    def _fit(self, array: Array, selection: _Selection) -> Array:
        if array.dtype != self.dtype:
            raise Invalid(f"table {self.name}: its values have the type {self.dtype}, "
                          f"not {array.dtype}")
        if array.shape != selection.shape and (*array.shape, 1) != selection.shape:
            raise Invalid(f"table {self.name}: its rows have the width {self.width}, so expected "
                          f"values of the shape {selection.shape}, not {array.shape}")
        return array

    def _source(self, values: ArrayLike, selection: _Selection) -> Array:
        array = np.asarray(values)
        kinds = "i" if self.dtype.kind == "i" and array.size > 0 else "iuf"
        if not hasattr(values, "dtype") and array.dtype.kind in kinds:
            array = array.astype(self.dtype)  # Python's own numbers have no type to be wrong
        return np.require(self._fit(array, selection), requirements="C")

    def _target(self, out: Optional[Array], selection: _Selection) -> Array:
        if out is None:
            return np.empty(selection.shape, self.dtype)
        if not (isinstance(out, np.ndarray) and out.flags.c_contiguous and out.flags.writeable):
            raise Invalid("out: expected a NumPy array that is contiguous and writable")
        return self._fit(out, selection)

    def _call(self, function: Any, *arguments: object) -> None:
        with self._handle.use() as table:
            check(function(table, *arguments))

    def _start(self, function: Any, *arguments: object) -> c_void_p:
        ticket = c_void_p()
        self._call(function, *arguments, byref(ticket))
        return ticket

    def _move(self, function: Any, keys: Keys, values: Sequence[ArrayLike],
              outs: Sequence[Optional[Array]], wait: bool) -> Any:
        selection = self._select(keys)
        pushed = [self._source(array, selection) for array in values]
        pulled = [self._target(out, selection) for out in outs]
        arguments = byref(selection.rows), *(array.ctypes.data for array in pushed + pulled)
        result = pulled[0] if pulled else None
        self._has_pushed |= function is not library.flexps_pull
        if not wait:
            return Ticket(self._start(function, *arguments), result, (self, selection, pushed))
        self._call(function, *arguments, None)
        return result

    def pull(self, keys: Keys = None, out: Optional[Array] = None) -> Array:
        """The rows, in `out` if that is given."""
        rows: Array = self._move(library.flexps_pull, keys, [], [out], True)
        return rows

    def push(self, keys: Keys, values: ArrayLike) -> None:
        """Adds the values to the rows, or hands them to the optimizer as a gradient."""
        self._move(library.flexps_push, keys, [values], [], True)

    def push_pull(self, keys: Keys, values: ArrayLike, out: Optional[Array] = None) -> Array:
        """Pushes, and pulls the same rows. In barrier mode it ends the step in between."""
        rows: Array = self._move(library.flexps_push_pull, keys, [values], [out], True)
        return rows

    def assign(self, keys: Keys, values: ArrayLike) -> None:
        """Replaces the rows at once."""
        self._move(library.flexps_assign, keys, [values], [], True)

    def erase(self, keys: Keys) -> None:
        """Removes the rows at once, so that they have their initial values and no optimizer state.

        Those of a sparse table then take no memory.
        """
        self._move(library.flexps_erase, keys, [], [], True)

    def pull_async(self, keys: Keys = None, out: Optional[Array] = None) -> Ticket[Array]:
        ticket: Ticket[Array] = self._move(library.flexps_pull, keys, [], [out], False)
        return ticket

    def push_async(self, keys: Keys, values: ArrayLike) -> Ticket[None]:
        ticket: Ticket[None] = self._move(library.flexps_push, keys, [values], [], False)
        return ticket

    def push_pull_async(self, keys: Keys, values: ArrayLike,
                        out: Optional[Array] = None) -> Ticket[Array]:
        ticket: Ticket[Array] = self._move(library.flexps_push_pull, keys, [values], [out], False)
        return ticket

    def keys(self) -> NDArray[np.uint64]:
        """The keys that a sparse table has stored, in order."""
        keys, size = c_void_p(), c_uint64()
        self._call(library.flexps_keys, byref(keys), byref(size))
        try:
            found = np.empty(size.value, np.uint64)
            ctypes.memmove(found.ctypes.data, keys, found.nbytes)
        finally:
            _native.free(keys)
        found.sort()
        return found

    def flush(self) -> None:
        """Returns once all earlier pushes are in a checkpoint."""
        self._has_pushed = False
        Ticket(self._start(library.flexps_flush), None, None).wait()

    def _save(self) -> None:
        """Flushes, unless it is closed, dropped or read-only, or a barrier step is under way."""
        if self._has_pushed:
            with suppress(Invalid, NotFound, Denied, Forked):
                self.flush()

    def set_rate(self, learning_rate: float) -> None:
        """For this handle's later pushes. 0 is the table's own rate."""
        self._call(library.flexps_set_rate, learning_rate)

    def set_compression(self, method: Literal["exact", "fp16", "topk", "qsgd"],
                        amount: float = 0) -> None:
        """For this handle's later pushes. The amount is a share for topk, and bits for qsgd."""
        self._call(library.flexps_set_compression, choice("method", method, _native.COMPRESSIONS),
                   amount)

    def _synchronize(self, function: Any, *arguments: object) -> Progress:
        Ticket(self._start(function, *arguments), None, None).wait()
        progress = _native.Progress()
        self._call(library.flexps_progress_of, byref(progress))
        return Progress(progress.clock, progress.slowest, progress.clients)

    def join(self, rank: int, clients: int) -> Progress:
        """Joins the table's group of `clients`, and waits until all have joined."""
        return self._synchronize(library.flexps_join, count("rank", rank),
                                 count("clients", clients))

    def clock(self) -> Progress:
        """Ends this client's step, and waits as the table's `sync` says."""
        return self._synchronize(library.flexps_clock)

    def barrier(self) -> Progress:
        """Waits until all living clients have called it."""
        return self._synchronize(library.flexps_barrier)

    def close(self) -> None:
        """Finishes the tickets, leaves the group, and flushes."""
        check(self._handle.close())

    def __enter__(self) -> "Table":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise Invalid("a table cannot go to another process; connect and open it there")
