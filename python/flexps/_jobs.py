"""Jobs. Their input is read by flexpsctl, in a process of its own."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Optional, Union

from ._errors import BY_STATUS, Error, JobFailed

PathLike = Union[str, "os.PathLike[str]"]
Summary = dict[str, Any]


def flexpsctl(options: Sequence[str], command: str, *arguments: str, stdin: str = "") -> Any:
    """What the command prints under --json."""
    program = Path(__file__).with_name("flexpsctl").resolve()
    done = subprocess.run([program, command, "--json", *options, *arguments], input=stdin,
                          capture_output=True, encoding="utf-8", check=False)
    if done.returncode == 0:
        return json.loads(done.stdout)
    answer = json.loads(done.stdout or "{}")
    kind = JobFailed if answer.get("state") in ("failed", "cancelled") else Error
    raise BY_STATUS.get(done.returncode, kind)(done.stderr.strip().removeprefix("flexpsctl: "))


class Job:
    """A job on the cluster, from Cluster.submit or Cluster.job."""

    def __init__(self, options: Sequence[str], id: str) -> None:
        self._options, self.id = options, id

    def summary(self) -> Summary:
        """As in summary.json, so far."""
        summary: Summary = flexpsctl(self._options, "show", "--", self.id)
        return summary

    def wait(self, timeout: Optional[float] = None) -> Summary:
        """Returns the summary once the job has succeeded. A timeout leaves it running."""
        limit = [] if timeout is None else [f"--timeout={timeout}"]
        summary: Summary = flexpsctl(self._options, "wait", *limit, "--", self.id)
        return summary

    def fetch(self, output: PathLike) -> None:
        """Writes the output folder of a job that has succeeded."""
        flexpsctl(self._options, "fetch", f"--output={os.fspath(output)}", "--", self.id)

    def cancel(self) -> None:
        flexpsctl(self._options, "cancel", "--", self.id)
