"""Named tables and jobs on a flexps parameter server.

    with flexps.connect() as cluster:
        table = cluster.create("embeddings", width=16, optimizer="adagrad", learning_rate=0.1)
        rows = table.pull(keys)
        table.push(keys, gradients)
        table.flush()

A thin layer over libflexps(3), which says what each call promises. Arrays that are contiguous
pass without a copy, and other threads run during every call.
"""

from ._cluster import Cluster, connect
from ._errors import (Cancelled, Conflict, Denied, Error, Forked, Full, Invalid, JobFailed, Lost,
                      NotFound, Timeout, Unreachable, Unsupported)
from ._jobs import Job
from ._native import library as _library
from ._table import Progress, Table
from ._ticket import Ticket

__version__: str = _library.flexps_version().decode()

__all__ = ["Cancelled", "Cluster", "Conflict", "Denied", "Error", "Forked", "Full", "Invalid",
           "Job", "JobFailed", "Lost", "NotFound", "Progress", "Table", "Ticket", "Timeout",
           "Unreachable", "Unsupported", "connect"]
