"""Squares numbers, after printing where it should not. It crashes once."""

import os
from pathlib import Path

from pystorm import Bolt

os.write(1, b"a banner from a C library\n")


class Square(Bolt):
    def process(self, tup):
        n = tup.values.n
        crashed = Path(self.storm_conf["test.results"], "crashed")
        if n == 413 and not crashed.exists():
            crashed.touch()
            raise RuntimeError("unlucky")
        self.emit([n, n * n], need_task_ids=n % 2 == 0)


Square().run()
