"""The components. The test names the sentences, and a folder for the counts, in the options."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from streamparse import Bolt, ReliableSpout, Tuple


class Sentences(ReliableSpout):
    outputs = ("sentence",)

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.waiting = list(enumerate(conf["test.sentences"]))

    def next_tuple(self) -> None:
        if self.waiting:
            number, sentence = self.waiting.pop()
            self.emit([sentence], tup_id=str(number))


class Split(Bolt):
    outputs = ("word",)

    def process(self, tup: Tuple) -> None:
        for word in tup.values.sentence.split():
            self.emit([word])


class Count(Bolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.counts: Counter[str] = Counter()
        self.file = Path(conf["test.results"], f"{self.task_id}.json")

    def process(self, tup: Tuple) -> None:
        self.counts[tup.values.word] += 1

    def process_tick(self, tup: Tuple) -> None:
        partial = self.file.with_suffix(".new")
        partial.write_text(json.dumps(self.counts))
        partial.replace(self.file)
