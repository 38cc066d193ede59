"""A word count, in streamparse's own terms."""

from components import Count, Sentences, Split
from streamparse import Grouping, Topology


class WordCount(Topology):
    sentences = Sentences.spec(name="sentences")
    split = Split.spec(name="split", inputs=[sentences], par=2)
    count = Count.spec(
        name="count",
        inputs={split: Grouping.fields("word")},
        par=2,
        config={"topology.tick.tuple.freq.secs": 1},
    )
