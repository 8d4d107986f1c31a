"""An exception for each status of the library and of flexpsctl."""


class Error(Exception):
    """Anything that flexps refuses, or fails to do."""


class Invalid(Error, ValueError):
    """A wrong name, spec, shape, type, key, value or job file. Nothing has changed."""


class Unreachable(Error, ConnectionError):
    """A server did not answer in time. A push may have counted, in whole or in part."""


class NotFound(Error, LookupError):
    """No such table or job."""


class Timeout(Error, TimeoutError):
    """A wait ran out, and may be repeated."""


class Denied(Error, PermissionError):
    """The token or the certificate was refused, or the table is another user's."""


class Conflict(Error):
    """The table has another spec, or the rank is taken."""


class Unsupported(Error):
    """The server is too old or too new."""


class Cancelled(Error):
    """The table was closed during a wait for other clients."""


class Full(Error, MemoryError):
    """The table is at its limit, or memory is short. Nothing has changed."""


class Lost(Error):
    """Pushes since the last flush were lost, or this client's lease ran out."""


class Forked(Error):
    """This process was forked from one that had connected."""


class JobFailed(Error):
    """The job failed or was cancelled."""


BY_STATUS: dict[int, type[Error]] = {
    2: Invalid, 3: Unreachable, 4: NotFound, 5: Timeout, 6: Denied, 8: Conflict, 9: Unsupported,
    10: Cancelled, 11: Full, 12: Lost, 100: Forked,
}
