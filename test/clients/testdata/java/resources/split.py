"""Splits lines into words, having reported two errors."""

import storm


class Split(storm.BasicBolt):
    def initialize(self, conf: dict[str, object], context: dict[str, object]) -> None:
        storm.reportError("older")
        storm.reportError("newer")

    def process(self, tup: storm.Tuple) -> None:
        for word in tup.values[0].split():
            storm.emit([word])


Split().run()
