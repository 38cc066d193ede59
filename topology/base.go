package topology

import "context"

// BaseSpout gives a [Spout] empty Ack, Fail, Activate, Deactivate and Close methods.
type BaseSpout struct{}

// Ack does nothing.
func (BaseSpout) Ack(context.Context, any) {}

// Fail does nothing.
func (BaseSpout) Fail(context.Context, any, error) {}

// Activate does nothing.
func (BaseSpout) Activate(context.Context) {}

// Deactivate does nothing.
func (BaseSpout) Deactivate(context.Context) {}

// Close does nothing.
func (BaseSpout) Close(context.Context) error { return nil }

// BaseBolt gives a [Bolt] no outputs and an empty Cleanup.
type BaseBolt struct{}

// Outputs declares no stream.
func (BaseBolt) Outputs() []Stream { return nil }

// Cleanup does nothing.
func (BaseBolt) Cleanup(context.Context) error { return nil }

// BaseBasicBolt gives a [BasicBolt] no outputs, and an empty Prepare and Cleanup.
type BaseBasicBolt struct{ BaseBolt }

// Prepare does nothing.
func (BaseBasicBolt) Prepare(context.Context, *Task) error { return nil }

// Func makes a basic bolt of a function, for [Builder.BasicBolt]. If there are fields, it declares the default
// stream with them. All the bolt's tasks call the same function, at the same time.
func Func(execute func(ctx context.Context, in *Tuple, out *BasicCollector) error, fields ...string) func() BasicBolt {
	return func() BasicBolt { return &funcBolt{execute: execute, fields: fields} }
}

type funcBolt struct {
	BaseBasicBolt
	execute func(context.Context, *Tuple, *BasicCollector) error
	fields  []string
}

func (b *funcBolt) Outputs() []Stream {
	if len(b.fields) == 0 {
		return nil
	}
	return Fields(b.fields...)
}

func (b *funcBolt) Execute(ctx context.Context, in *Tuple, out *BasicCollector) error {
	return b.execute(ctx, in, out)
}
