package thriftapi

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

var _ States = (*Client)(nil)

// askForJSON makes a call that answers in JSON. It is sent again after a lost connection only if it is repeatable.
func askForJSON[T any](ctx context.Context, c *Client, repeatable bool, call func(context.Context, *wire.NimbusClient) (string, error)) (result T, _ error) {
	var text string
	err := c.withLeader(ctx, repeatable, func(leader *connection) error {
		return leader.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) (err error) {
			text, err = call(ctx, nimbus)
			return err
		})
	})
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal([]byte(text), &result); err != nil {
		return result, fmt.Errorf("nimbus sent a malformed answer: %w", err)
	}
	return result, nil
}

// States is [States.States].
func (c *Client) States(ctx context.Context) ([]StateSummary, error) {
	return askForJSON[[]StateSummary](ctx, c, true, func(ctx context.Context, nimbus *wire.NimbusClient) (string, error) {
		return nimbus.GetStates(ctx)
	})
}

// StateEntries is [States.StateEntries].
func (c *Client) StateEntries(ctx context.Context, name string, query StateQuery) (StateEntries, error) {
	text, err := json.Marshal(query)
	if err != nil {
		return StateEntries{}, err
	}
	return askForJSON[StateEntries](ctx, c, true, func(ctx context.Context, nimbus *wire.NimbusClient) (string, error) {
		return nimbus.GetStateEntries(ctx, name, string(text))
	})
}

// SaveState is [States.SaveState].
func (c *Client) SaveState(ctx context.Context, name, savepoint string) (manifest.Checkpoint, error) {
	return askForJSON[manifest.Checkpoint](ctx, c, false, func(ctx context.Context, nimbus *wire.NimbusClient) (string, error) {
		return nimbus.SaveState(ctx, name, savepoint)
	})
}

// RestoreState is [States.RestoreState].
func (c *Client) RestoreState(ctx context.Context, name string, source StateSource) (manifest.Checkpoint, error) {
	text, err := json.Marshal(source)
	if err != nil {
		return manifest.Checkpoint{}, err
	}
	return askForJSON[manifest.Checkpoint](ctx, c, false, func(ctx context.Context, nimbus *wire.NimbusClient) (string, error) {
		return nimbus.RestoreState(ctx, name, string(text))
	})
}

// DropState is [States.DropState].
func (c *Client) DropState(ctx context.Context, name, savepoint string, discardRows bool) error {
	return c.withLeader(ctx, false, func(leader *connection) error {
		return leader.call(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
			return nimbus.DropState(ctx, name, savepoint, discardRows)
		})
	})
}

// ReadStateFile is [States.ReadStateFile].
func (c *Client) ReadStateFile(ctx context.Context, name string, file manifest.File, offset int64) ([]byte, error) {
	text, err := json.Marshal(file)
	if err != nil {
		return nil, err
	}
	return ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) ([]byte, error) {
		return nimbus.ReadStateFile(ctx, name, string(text), offset)
	})
}

// BeginStateImport is [States.BeginStateImport].
func (c *Client) BeginStateImport(ctx context.Context, name string, discardRows bool) (int64, error) {
	return ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (int64, error) {
		return nimbus.BeginStateImport(ctx, name, discardRows)
	})
}

// ImportStateFile is [States.ImportStateFile].
func (c *Client) ImportStateFile(ctx context.Context, name, file, location string) (manifest.File, error) {
	return askForJSON[manifest.File](ctx, c, false, func(ctx context.Context, nimbus *wire.NimbusClient) (string, error) {
		return nimbus.ImportStateFile(ctx, name, file, location)
	})
}
