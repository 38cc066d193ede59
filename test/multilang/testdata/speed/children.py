"""The least that a component can do, on the library and in the role that the argument names."""

import sys

LINE = "the wind rose in the night and the rain came"

if sys.argv[1] == "pystorm-bolt":
    from pystorm import Bolt

    class Relay(Bolt):
        def process(self, tup):
            self.emit([tup.values[0]])

    Relay().run()
elif sys.argv[1] == "pystorm-spout":
    from pystorm import Spout

    class Lines(Spout):
        sent = 0

        def next_tuple(self):
            self.sent += 1
            self.emit([LINE], tup_id=self.sent)

    Lines().run()
else:
    import storm

    class BasicRelay(storm.BasicBolt):
        def process(self, tup):
            storm.emit([tup.values[0]])

    BasicRelay().run()
