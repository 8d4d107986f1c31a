"""The Python binding, against the server in FLEXPS_SERVER. library_test runs it."""

import multiprocessing
import signal
import subprocess
import sys
import threading
import tracemalloc
import unittest
from pathlib import Path

import numpy as np

import flexps

FLEXPSCTL = Path(flexps.__file__).with_name("flexpsctl")
SAVED = np.float32(1234.567)

SHORT_OF_MEMORY = """
import flexps, numpy as np, resource
table = flexps.connect().create("large", width=1, rows=2**27)
table.push([1], [1])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27,) * 2)
try:
    table.set_compression("topk")
except flexps.Full as error:
    print(error, table.pull([1]))
"""


class Binding(unittest.TestCase):
    def setUp(self):
        self.cluster = flexps.connect()
        self.addCleanup(self.cluster.close)
        self.name = self.id().rsplit(".")[-1]

    def create(self, **spec):
        return self.enterContext(self.cluster.create(self.name, **spec))

    def is_on_disk(self):
        """Whether a checkpoint of the test's table holds SAVED. The state folder is in this one."""
        return any(SAVED.tobytes() in path.read_bytes()
                   for path in Path().glob(f"*/tables/{self.name}@*/[0-9]*"))

    def test_values_take_the_shape_of_their_keys(self):
        table = self.create(width=2, dtype=np.int64)
        table.push(np.array([[5, -1], [5, 6]]), np.arange(8).reshape(2, 2, 2))
        table.push([2**64 - 1, 5], [[10, 10], [0, 0]])
        table.push([], np.empty((0, 2), np.int64))
        self.assertRaises(flexps.Invalid, table.push, [5], [[2**63, 2**63]])
        self.assertEqual(table.pull(np.array([5, 9, 6], np.int32)[::2]).tolist(), [[4, 6], [6, 7]])
        self.assertEqual(table.pull(-1).tolist(), [12, 13])
        self.assertEqual(table.keys().tolist(), [5, 6, 2**64 - 1])

    def test_erased_rows_have_their_initial_values(self):
        sparse = self.create(width=1)
        sparse.push([5, -1, 6], [1, 2, 3])
        sparse.erase(np.array([[-1, 5], [5, 99]]))
        sparse.erase([])
        self.assertRaisesRegex(flexps.Invalid, "expected keys", sparse.erase, None)
        self.assertEqual(sparse.keys().tolist(), [6])
        self.assertEqual(sparse.pull([5, -1, 6]).tolist(), [[0], [0], [3]])
        with self.cluster.create("erased", width=1, rows=4) as dense:
            dense.push(None, [1, 2, 3, 4])
            dense.erase(slice(1, 3))
            self.assertEqual(dense.pull().tolist(), [[1], [0], [0], [4]])

    def test_leaving_a_table_flushes_it(self):
        with self.cluster.create(self.name, width=1) as table:
            table.push([1], [SAVED])
            self.assertFalse(self.is_on_disk())
        self.assertTrue(self.is_on_disk())

    def test_leaving_a_cluster_flushes_its_tables(self):
        with flexps.connect() as cluster:
            table = self.enterContext(cluster.create(self.name, width=1))
            table.push([1], [SAVED])
            self.assertFalse(self.is_on_disk())
        self.assertTrue(self.is_on_disk())

    def test_arrays_pass_without_a_copy(self):
        table = self.create(width=1, rows=2**21)
        keys, values = np.arange(2**21), np.ones(2**21, np.float32)
        tracemalloc.start()
        table.push(keys, values)
        self.assertIs(table.push_pull_async(None, values, out=values).wait(), values)
        self.assertLess(tracemalloc.get_traced_memory()[1], 2**18)
        tracemalloc.stop()
        self.assertEqual(set(values), {2})
        self.assertEqual(table.pull(slice(5, 7)).shape, (2, 1))

    def test_errors_are_exceptions_and_change_nothing(self):
        table = self.create(width=2, memory_bytes=64)
        good = np.ones((1, 2), np.float32)
        for error, part, call in [
                (ValueError, "float32, not float64", lambda: table.push([1], np.ones((1, 2)))),
                (flexps.Invalid, "the width 2", lambda: table.push([1], [[1, 2, 3]])),
                (flexps.Invalid, "NaN", lambda: table.push_async([1], good * np.nan).wait()),
                (flexps.Invalid, "whole numbers", lambda: table.push([1.5], good)),
                (flexps.Invalid, "whole numbers", lambda: table.pull([2**64])),
                (flexps.Invalid, "whole numbers", lambda: table.pull([True, False])),
                (flexps.Invalid, "expected keys", table.pull),
                (flexps.Invalid, "writable", lambda: table.pull([1, 2], np.ones((2, 4))[:, ::2])),
                (flexps.Full, "its limit", lambda: table.push([1, 2, 3], np.tile(good, (3, 1)))),
                (flexps.NotFound, "no such table", lambda: self.cluster.open("other")),
                (flexps.Invalid, "NUL", lambda: self.cluster.drop(self.name + "\0")),
                (flexps.Conflict, "width 2, not 3", lambda: self.create(width=3)),
                (flexps.Invalid, "width: expected", lambda: self.create(width=2**64 + 2)),
                (flexps.Invalid, "one of sum", lambda: self.create(width=2, optimizer=""))]:
            self.assertRaisesRegex(error, part, call)
        self.assertEqual(len(table.keys()), 0)
        table.close()
        self.assertRaisesRegex(flexps.Invalid, "closed", table.pull, [1])

    def test_threads_run_during_a_wait_and_signals_end_it(self):
        first, second = (self.create(width=1, sync="barrier") for _ in range(2))

        def step(table, rank):
            table.join(rank, 2)
            return table.push_pull([1], [rank + 1])

        thread = threading.Thread(target=step, args=(first, 0))
        thread.start()
        self.assertEqual(step(second, 1), 3)
        thread.join()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        self.assertRaises(KeyboardInterrupt, first.barrier)
        self.assertEqual(second.barrier(), (1, 1, 2))

    def test_a_forked_process_gets_an_exception(self):
        table = self.create(width=1)

        def use():
            self.assertRaisesRegex(flexps.Forked, "spawn", table.pull, [1])
            self.assertRaises(flexps.Forked, flexps.connect)
            table.close()

        child = multiprocessing.get_context("fork").Process(target=use)
        child.start()
        child.join()
        self.assertEqual((child.exitcode, table.pull([1])), (0, 0))

    def test_a_failed_large_allocation_is_an_exception(self):
        printed = subprocess.check_output([sys.executable, "-B", "-c", SHORT_OF_MEMORY], text=True)
        self.assertRegex(printed, r"no memory .* \[\[1\.\]\]")

    def test_numpy_and_flexpsctl_read_each_others_files(self):
        matrix = np.arange(6.0).reshape(3, 2)
        for number, array in enumerate([matrix, np.asfortranarray(matrix), matrix[:, 0]]):
            np.save("in.npy", array)
            subprocess.run([FLEXPSCTL, "tables", "load", f"n{number}", "in.npy"], check=True)
            subprocess.run([FLEXPSCTL, "tables", "save", f"n{number}", "out.npy"], check=True)
            np.testing.assert_equal(np.load("out.npy"), array.reshape(3, -1))
        self.create(width=2, dtype="float64").assign([9, 4, 2**63], matrix)
        subprocess.run([FLEXPSCTL, "tables", "save", self.name, "out.npy"], check=True)
        records = np.load("out.npy")
        self.assertEqual(records["key"].tolist(), [4, 9, 2**63])
        np.testing.assert_equal(records["values"], matrix[[1, 0, 2]])

    def test_numpy_reads_the_rows_of_a_table_that_is_saved_with_its_optimizer(self):
        table = self.create(width=2, rows=3, optimizer="adam", learning_rate=0.1)
        table.push(None, np.arange(6, dtype="float32").reshape(3, 2))
        for file in "out.npy", "out.tsv":
            subprocess.run([FLEXPSCTL, "tables", "save", self.name, file], check=True)
        for rows in (np.load("out.npy"), np.load("out.npy", mmap_mode="r"),
                     np.loadtxt("out.tsv", dtype="float32", skiprows=1)[:, 1:]):
            np.testing.assert_equal(rows, table.pull(None))

    def test_jobs_are_submitted_and_awaited(self):
        Path("web.txt").write_text("a b\nb c\nc b\n")
        web = {"name": "web", "app": "pagerank", "input": {"path": Path("web.txt")}}
        job = self.cluster.submit(web, {"iterations": 3})
        self.assertEqual(job.wait()["iterations"], 3)
        self.cluster.job("web").fetch("ranks")
        self.assertRegex(Path("ranks/ranks.tsv").read_text(), r"\nb\t")
        self.assertRaisesRegex(flexps.Invalid, "damping", self.cluster.submit, web,
                               {"params.dampnig": 1})
        waiting = self.cluster.submit(web, {"min_workers": 9})
        self.assertRaises(flexps.Timeout, waiting.wait, 0.01)
        waiting.cancel()
        self.assertRaises(flexps.JobFailed, waiting.wait)


unittest.main()
