"""Splits lines, and raises at a hard one."""

import storm


class Split(storm.BasicBolt):
    def process(self, tup):
        line, hard = tup.values
        if hard:
            raise ValueError("not yet")
        for word in line.split():
            assert len(storm.emit([word])) == 1


Split().run()
