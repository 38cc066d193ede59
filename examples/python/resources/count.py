"""A bolt that counts its share of the words, and logs the commonest at each tick."""

from collections import Counter
from typing import Any

from pystorm import Bolt, Tuple


class Count(Bolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.counts: Counter[str] = Counter()

    def process(self, tup: Tuple) -> None:
        self.counts[tup.values.word] += 1

    def process_tick(self, tup: Tuple) -> None:
        commonest = self.counts.most_common(5)
        self.log(" ".join(f"{word}={count}" for word, count in commonest))


if __name__ == "__main__":
    Count().run()
