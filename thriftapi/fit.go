package thriftapi

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// A detail is how much of a topology's description a reply holds.
type detail struct {
	// windows is how many of stormWindows it has.
	windows            int
	errors, errorBytes int
	// lacks names what is missing.
	lacks string
}

// all stands for no limit, since no reply can hold more.
const all = maxMessageBytes

// details runs from the fullest to the barest.
var details = []detail{
	{len(stormWindows), all, all, ""},
	{len(stormWindows), 1, all, "older errors"},
	{2, 1, 1 << 10, "older errors, the ends of long ones, and the windows 10800 and 86400"},
	{1, 1, 1 << 10, "older errors, the ends of long ones, and all windows but :all-time"},
	{0, 1, 1 << 7, "older errors, the ends of long ones, and all statistics"},
}

// fitInfo describes a topology in at most limit bytes, since Storm's Java client hangs up on a larger reply.
// What it leaves out, it names in sched_status. If nothing fits, it leaves out nothing: other clients have no limit.
func fitInfo(ctx context.Context, info TopologyInfo, errors, limit int) (*wire.TopologyInfo, error) {
	var fullest *wire.TopologyInfo
	for _, d := range details {
		d.errors = min(d.errors, errors)
		encoded := encodeInfo(info, d)
		if fullest == nil {
			fullest = encoded
		} else {
			note := fmt.Sprintf("To fit in %s, this reply leaves out %s.", config.MaxFrameBytes.Name, d.lacks)
			encoded.SchedStatus = new(strings.TrimSpace(info.SchedulerStatus + "\n" + note))
		}
		var written bytes.Buffer
		if err := encoded.Write(ctx, protocolOn(&written)); err != nil || written.Len()+headerBytes <= limit {
			return encoded, err
		}
	}
	return fullest, nil
}
