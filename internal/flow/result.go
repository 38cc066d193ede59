package flow

import "fmt"

// EmitResult emits a tuple that has no anchor, and that needs an ack only if needsAck. Unlike other emits it returns why it
// was refused, and neither reports nor fails anything.
func (c *Collector) EmitResult(needsAck bool, values []any) error {
	out := *c
	out.needsNoAck = !needsAck
	var extra *routing
	if out.stream.isInspected {
		extra = &routing{chosen: out.inspect(values)}
	}
	mustWait, err := out.write(nil, nil, values, extra)
	if err != nil {
		return fmt.Errorf("emit on stream %q sent nothing: %w", out.stream.id, err)
	}
	if mustWait {
		out.awaitCredit()
	}
	return nil
}
