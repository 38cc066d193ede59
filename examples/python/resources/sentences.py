"""A spout that emits sentences at a steady rate, and emits again those that fail."""

import random
import time
from typing import Any

from pystorm import Spout

SENTENCES = [
    "the wind rose in the night",
    "the rain came in with the wind",
    "by morning the gale had blown itself out",
]


class Sentences(Spout):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.interval = 1 / conf["wordcount.sentences.per.second"]
        self.due = time.monotonic()
        self.emitted = 0
        self.pending: dict[int, str] = {}

    def next_tuple(self) -> None:
        # With nothing to emit, return: sleeping would hold up the acks.
        now = time.monotonic()
        if now < self.due:
            return
        self.due = max(self.due + self.interval, now - 1)
        self.emitted += 1
        self.pending[self.emitted] = random.choice(SENTENCES)
        self.emit([self.pending[self.emitted]], tup_id=self.emitted)

    def ack(self, tup_id: int) -> None:
        del self.pending[tup_id]

    def fail(self, tup_id: int) -> None:
        self.emit([self.pending[tup_id]], tup_id=tup_id)


if __name__ == "__main__":
    Sentences().run()
