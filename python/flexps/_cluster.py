"""A connection to a cluster, which opens tables and submits jobs."""

import json
import os
from collections.abc import Mapping
from ctypes import byref, c_void_p
from typing import Any, Literal, Optional, Union
from weakref import WeakSet

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._errors import Invalid, Lost
from ._jobs import Job, PathLike, flexpsctl
from ._native import Handle, check, choice, count, library, text
from ._table import Table


def _name(name: str) -> bytes:
    return text("name", name.encode(errors="replace"))


class Cluster:
    """A connection, from flexps.connect. Threads may share it, and its tables may outlast it."""

    def __init__(self, pointer: c_void_p, options: list[str]) -> None:
        self._handle = Handle(pointer, library.flexps_disconnect)
        self._options = options
        self._tables: WeakSet[Table] = WeakSet()

    def _adopt(self, table: Table) -> Table:
        self._tables.add(table)
        return table

    def create(self, name: str, *, width: int, rows: Optional[int] = None,
               dtype: DTypeLike = "float32",
               init: Literal["zeros", "uniform", "normal"] = "zeros", init_scale: float = 0,
               seed: int = 0,
               optimizer: Literal["sum", "sgd", "momentum", "adagrad", "adam", "ftrl"] = "sum",
               learning_rate: float = 0, momentum: float = 0, l1: float = 0, l2: float = 0,
               sync: Literal["async", "stale", "barrier"] = "async", staleness: int = 0,
               memory_bytes: int = 0, checkpoint_seconds: float = 0) -> Table:
        """Creates a table, or opens it if it exists with the same spec.

        It is dense if it has `rows`, and otherwise sparse. A setting of 0 takes its default.
        """
        if rows == 0:
            raise Invalid("rows: expected at least 1, or None for a sparse table")
        spec = _native.Spec(
            count("width", width), count("rows", rows or 0),
            choice("dtype", str(np.dtype(dtype)), _native.TYPES),
            choice("init", init, _native.INITS), init_scale, count("seed", seed),
            choice("optimizer", optimizer, _native.OPTIMIZERS), learning_rate, momentum, l1, l2,
            choice("sync", sync, _native.SYNCS), count("staleness", staleness),
            count("memory_bytes", memory_bytes), checkpoint_seconds)
        table = c_void_p()
        with self._handle.use() as cluster:
            check(library.flexps_create(cluster, _name(name), byref(spec), byref(table)))
        return self._adopt(Table(name, table))

    def open(self, name: str) -> Table:
        table = c_void_p()
        with self._handle.use() as cluster:
            check(library.flexps_open(cluster, _name(name), byref(table)))
        return self._adopt(Table(name, table))

    def drop(self, name: str) -> None:
        """Removes a table and its checkpoint."""
        with self._handle.use() as cluster:
            check(library.flexps_drop(cluster, _name(name)))

    def tables(self) -> list[dict[str, Any]]:
        """As `flexpsctl tables --json` lists them."""
        tables: list[dict[str, Any]] = flexpsctl(self._options, "tables")
        return tables

    def submit(self, job: Union[PathLike, Mapping[str, Any]],
               overrides: Optional[Mapping[str, Any]] = None) -> Job:
        """Reads a job's input and queues the job.

        `job` is a job file, or its contents with paths from the current folder. `overrides` has
        dotted keys, such as "params.damping".
        """
        settings = [f"--set={key}={json.dumps(value, default=os.fspath)}"
                    for key, value in (overrides or {}).items()]
        if isinstance(job, Mapping):
            path, contents = "-", json.dumps(dict(job), default=os.fspath)
        else:
            path, contents = os.path.abspath(job), ""
        answer = flexpsctl(self._options, "run", "--detach", *settings, "--", path, stdin=contents)
        return Job(self._options, answer["id"])

    def job(self, id: str) -> Job:
        """The job with this id, the newest of yours with this name, or a shared OWNER/NAME."""
        return Job(self._options, Job(self._options, id).summary()["id"])

    def close(self) -> None:
        """Flushes the tables that are still open, which stay usable."""
        self._handle.close()
        losses = []
        for table in list(self._tables):
            try:
                table._save()
            except Lost as loss:
                losses.append(loss)
        if losses:
            raise losses[0]

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise Invalid("a connection cannot go to another process; connect there")


def connect(server: Optional[str] = None, *, token_file: Optional[PathLike] = None,
            tls_dir: Optional[PathLike] = None, patience_seconds: float = 60,
            wait_seconds: float = 1800) -> Cluster:
    """Connects to a coordinator. What is not given comes from the environment, as for flexpsctl.

    Calls retry a server that does not answer for `patience_seconds`, and wait for other clients
    for `wait_seconds`.
    """
    given = {"server": server, "token-file": token_file, "tls-dir": tls_dir}
    texts = [None if value is None else text(key, os.fsencode(value))
             for key, value in given.items()]
    cluster = c_void_p()
    options = _native.Options(*texts, patience_seconds, wait_seconds)
    check(library.flexps_connect(byref(options), byref(cluster)))
    flags = [f"--{key}={os.fspath(value)}" for key, value in given.items() if value]
    return Cluster(cluster, flags)
