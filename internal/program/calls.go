package program

import "context"

// ReturnInfoField names the value by which a tuple says which DRPC call it belongs to.
const ReturnInfoField = "return-info"

// A CallSource is a DRPC spout. Through it, the engine reaches callers without linking DRPC into every program.
type CallSource interface {
	// FailCall ends the call that returnInfo names. It does not wait, works on an instance that is never opened, and needs
	// a context with any task of the worker.
	FailCall(ctx context.Context, returnInfo string, cause error)
}
