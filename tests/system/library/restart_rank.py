"""Runs the example in argv[1] as two ranks. Rank 0 is killed in mid-step, and started again."""

import multiprocessing
import runpy
import signal
import sys

import torch  # noqa: F401; imported before the forks, so that a restart takes less than a lease

import flexps

EXAMPLE = sys.argv[1]
FATAL_STEP = 100
restarted = multiprocessing.Event()


def hook(method, action):
    """Calls `action` with the number of each call of a table's method, before that call."""
    original, calls = getattr(flexps.Table, method), 0

    def hooked(*arguments, **options):
        nonlocal calls
        calls += 1
        action(calls)
        return original(*arguments, **options)

    setattr(flexps.Table, method, hooked)


def start(rank, **actions):
    def run():
        for method, action in actions.items():
            hook(method, action)
        sys.argv = [EXAMPLE, str(rank)]
        runpy.run_path(EXAMPLE, run_name="__main__")

    process = multiprocessing.get_context("fork").Process(target=run, daemon=True)
    process.start()
    return process


# The survivor stays between its two tables until the other is back, so that each of the two ranks
# then waits for the other in a different table.
survivor = start(1, clock=lambda step: step == FATAL_STEP and restarted.wait())
victim = start(0, clock=lambda step: step == FATAL_STEP and signal.raise_signal(signal.SIGKILL))
victim.join()
assert victim.exitcode == -signal.SIGKILL
again = start(0, pull=lambda _: restarted.set(),
              assign=lambda _: sys.exit("the restarted rank replaced the trained weights"))
for rank in again, survivor:
    rank.join()
    assert rank.exitcode == 0
