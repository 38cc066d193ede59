"""Emits lines, of which one is hard the first time, and writes how they ended."""

from pathlib import Path

import storm

LINE = "calm gale 風🌬"


class Lines(storm.Spout):
    def initialize(self, conf, context):
        self.lines, self.results = conf["test.lines"], Path(conf["test.results"])
        self.sent = self.acked = self.failed = 0

    def nextTuple(self):
        if self.sent < self.lines:
            self.sent += 1
            assert len(storm.emit([LINE, self.sent == 100], id=self.sent)) == 1

    def fail(self, id):
        self.failed += 1
        storm.emit([LINE, False], id=id)

    def ack(self, id):
        self.acked += 1
        if self.acked == self.lines:
            partial = self.results / "partial.py"
            partial.write_text(f"{self.acked} acked, {self.failed} failed")
            partial.rename(self.results / "lines.py")


Lines().run()
