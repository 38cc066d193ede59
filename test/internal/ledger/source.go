package ledger

import "time"

// Burst is the time between a source's messages, which come in groups so that many clusters fit on few cores.
const Burst = 100 * time.Millisecond

// A Source is the imaginary log that the spout reads: messages 0, 1, 2 and so on, which appear at a steady rate
// whether or not anything reads them.
type Source struct {
	Start time.Time `help:"When message 0 appeared." required:""`
	Rate  int       `help:"Messages a second." required:""`
}

// Length is the number of messages that have appeared by now.
func (s Source) Length(now time.Time) int {
	return int(now.Sub(s.Start).Truncate(Burst).Milliseconds()) * s.Rate / 1000
}
