"""Splits lines into words, having reported two errors from one task, so that their order is known."""

import storm


class Split(storm.BasicBolt):
    def initialize(self, conf: dict[str, object], context: dict[str, object]) -> None:
        peers = [int(task) for task, name in context["task->component"].items() if name == context["componentid"]]
        if context["taskid"] == min(peers):
            storm.reportError("older")
            storm.reportError("newer")

    def process(self, tup: storm.Tuple) -> None:
        for word in tup.values[0].split():
            storm.emit([word])


Split().run()
