"""Emits 20 tracked lines of three words."""

import storm


class Lines(storm.Spout):
    sent = 0

    def nextTuple(self) -> None:
        if self.sent < 20:
            self.sent += 1
            storm.emit(["calm breeze gale"], id=str(self.sent))


Lines().run()
