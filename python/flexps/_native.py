"""flexps.h, as ctypes sees it. ctypes releases the GIL for each call."""

import ctypes
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_char_p, c_double, c_int, c_uint64, c_void_p
from os import getpid
from pathlib import Path
from typing import Optional

from ._errors import BY_STATUS, Error, Invalid

library = ctypes.CDLL(str(Path(__file__).with_name("libflexps.so.1")))

TYPES = ("float32", "float64", "int64")
INITS = ("zeros", "uniform", "normal")
OPTIMIZERS = ("sum", "sgd", "momentum", "adagrad", "adam", "ftrl")
SYNCS = ("async", "stale", "barrier")
COMPRESSIONS = ("exact", "fp16", "topk", "qsgd")


class Options(ctypes.Structure):
    _fields_ = [("server", c_char_p), ("token_file", c_char_p), ("tls_dir", c_char_p),
                ("patience_seconds", c_double), ("wait_seconds", c_double),
                ("reserved", c_uint64 * 8)]


class Spec(ctypes.Structure):
    _fields_ = [("width", c_uint64), ("rows", c_uint64), ("type", c_uint64), ("init", c_uint64),
                ("init_scale", c_double), ("seed", c_uint64), ("optimizer", c_uint64),
                ("learning_rate", c_double), ("momentum", c_double), ("l1", c_double),
                ("l2", c_double), ("sync", c_uint64), ("staleness", c_uint64),
                ("memory_bytes", c_uint64), ("checkpoint_seconds", c_double),
                ("reserved", c_uint64 * 8)]


class Rows(ctypes.Structure):
    _fields_ = [("keys", c_void_p), ("first", c_uint64), ("count", c_uint64), ("width", c_uint64),
                ("type", c_uint64)]


class Progress(ctypes.Structure):
    _fields_ = [("clock", c_uint64), ("slowest", c_uint64), ("clients", c_uint64),
                ("reserved", c_uint64 * 5)]


for _name, _pointers in {"connect": 2, "disconnect": 1, "create": 4, "open": 3, "spec_of": 1,
                         "close": 1, "drop": 2, "pull": 4, "push": 4, "push_pull": 5, "assign": 4,
                         "erase": 3, "keys": 3, "flush": 2, "clock": 2, "barrier": 2,
                         "progress_of": 2, "wait": 1}.items():
    getattr(library, "flexps_" + _name).argtypes = [c_void_p] * _pointers
library.flexps_set_rate.argtypes = [c_void_p, c_double]
library.flexps_set_compression.argtypes = [c_void_p, c_int, c_double]
library.flexps_join.argtypes = [c_void_p, c_uint64, c_uint64, c_void_p]
library.flexps_ready.argtypes = [c_void_p, c_double]
library.flexps_version.restype = library.flexps_error.restype = c_char_p
library.flexps_disconnect.restype = None
library.flexps_spec_of.restype = ctypes.POINTER(Spec)

free = ctypes.CDLL(None).free
free.argtypes = [c_void_p]


def check(status: int) -> None:
    if status != 0:
        raise BY_STATUS.get(status, Error)(library.flexps_error().decode(errors="replace"))


def choice(key: str, word: str, words: Sequence[str]) -> int:
    if word not in words:
        raise Invalid(f"{key}: expected one of {', '.join(words)}, not {word!r}")
    return words.index(word)


def count(key: str, number: int) -> int:
    """ctypes would silently keep the last 64 bits."""
    if not 0 <= operator.index(number) < 2**64:
        raise Invalid(f"{key}: expected a whole number from 0 to 2**64 - 1, not {number}")
    return operator.index(number)


def text(key: str, value: bytes) -> bytes:
    """C would silently stop at a NUL."""
    if b"\0" in value:
        raise Invalid(f"{key}: holds a NUL")
    return value


class Handle:
    """A pointer from the library. It is freed once it is closed and no call is using it."""

    def __init__(self, pointer: c_void_p, release: Callable[[c_void_p], Optional[int]]) -> None:
        self._pointer, self._release = pointer, release
        self._users, self._open = 1, True
        self._lock, self._process = threading.RLock(), getpid()

    @contextmanager
    def use(self) -> Iterator[c_void_p]:
        if self._process != getpid():  # the library refuses it, and the lock may be held for good
            yield self._pointer
            return
        with self._lock:
            if not self._open:
                raise Invalid("it has been closed")
            self._users += 1
        try:
            yield self._pointer
        finally:
            self._unref()

    def _unref(self) -> int:
        with self._lock:
            self._users -= 1
            last = self._users == 0
        return (self._release(self._pointer) or 0) if last else 0

    def close(self) -> int:
        """Returns the status of the release, which is 0 while a call still uses the pointer."""
        if self._process != getpid():
            return 0
        with self._lock:
            was_open, self._open = self._open, False
        return self._unref() if was_open else 0

    def __del__(self) -> None:
        """Python prints an error that nobody has seen."""
        status = self.close()
        if status != 0:
            check(status)
