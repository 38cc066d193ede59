package zkstate

import (
	"context"
	"time"
)

// rollNode lists the supervisors that the cluster should have, since their own records go with their sessions.
const rollNode = "roll"

// A KnownSupervisor is one that is registered, or was lately.
type KnownSupervisor struct {
	ID       string `json:"id"`
	Host     string `json:"host"`
	HTTPPort int    `json:"http_port"`
	// Left is zero while it is registered.
	Left time.Time `json:"left,omitzero"`
}

type rollRecord struct {
	Version     int               `json:"version"`
	Supervisors []KnownSupervisor `json:"supervisors"`
}

// Roll reads what [Leader.SetRoll] stored last.
func (c *Client) Roll(ctx context.Context) ([]KnownSupervisor, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := readOnce[rollRecord](ctx, l, l.paths.of(rollNode))
	if stored.record == nil {
		return nil, err
	}
	return stored.record.Supervisors, nil
}

// SetRoll replaces the list of known supervisors. Calls must not overlap.
func (l *Leader) SetRoll(ctx context.Context, supervisors []KnownSupervisor) error {
	at := l.link.paths.of(rollNode)
	stored, err := readOnce[rollRecord](ctx, l.link, at)
	if err != nil {
		return err
	}
	return l.put(ctx, at, rollRecord{recordVersion, supervisors}, stored.exists)
}
