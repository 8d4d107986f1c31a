"""Tickets: the futures that asynchronous calls return."""

import math
import threading
import time
from ctypes import c_void_p
from typing import Generic, Optional, TypeVar

from ._errors import Error, Timeout
from ._native import check, library

Result = TypeVar("Result")

SLICE_SECONDS = 0.1  # Python sees Ctrl-C only between calls


class Ticket(Generic[Result]):
    """A call in the background. Leave its arrays alone until it has been waited for."""

    def __init__(self, pointer: c_void_p, result: Result, borrowed: object) -> None:
        self._pointer: Optional[c_void_p] = pointer
        self._result, self._borrowed = result, borrowed
        self._error: Optional[Error] = None
        self._lock = threading.Lock()

    def ready(self, seconds: float = 0) -> bool:
        """Whether the call has ended, or does within so many seconds."""
        until = time.monotonic() + seconds
        while True:
            with self._lock:
                left = until - time.monotonic()
                if self._pointer is None or library.flexps_ready(self._pointer,
                                                                 min(left, SLICE_SECONDS)):
                    return True
            if left <= SLICE_SECONDS:
                return False

    def wait(self, timeout: float = math.inf) -> Result:
        """Returns what the call would have, or raises what it would have."""
        if not self.ready(timeout):
            raise Timeout(f"the call has not ended after {timeout:g} s")
        with self._lock:
            pointer, self._pointer = self._pointer, None
            try:
                if pointer is not None:
                    check(library.flexps_wait(pointer))
            except Error as error:
                self._error = error
        if self._error is not None:
            raise self._error
        return self._result

    def __del__(self) -> None:
        """The arrays must outlast the call. Python prints an error that nobody has seen."""
        if self._pointer is not None and self._borrowed is not None:
            self.wait()
