package thriftapi

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/galestream/gale/internal/manifest"
)

// answerInJSON encodes what a call of [States] has returned.
func answerInJSON[T any](result T, err error) (string, error) {
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(result)
	return string(text), err
}

func parseArgument[T any](what, text string) (argument T, _ error) {
	if err := json.Unmarshal([]byte(text), &argument); err != nil {
		return argument, fmt.Errorf("the %s must be a JSON object: %w", what, err)
	}
	return argument, nil
}

func (s service) GetStates(ctx context.Context) (string, error) {
	return answerInJSON(s.nimbus.States(ctx))
}

func (s service) GetStateEntries(ctx context.Context, name, jsonQuery string) (string, error) {
	query, err := parseArgument[StateQuery]("query", jsonQuery)
	if err != nil {
		return "", err
	}
	return answerInJSON(s.nimbus.StateEntries(ctx, name, query))
}

func (s service) SaveState(ctx context.Context, name, savepoint string) (string, error) {
	return answerInJSON(s.nimbus.SaveState(ctx, name, savepoint))
}

func (s service) RestoreState(ctx context.Context, name, jsonSource string) (string, error) {
	source, err := parseArgument[StateSource]("source", jsonSource)
	if err != nil {
		return "", err
	}
	return answerInJSON(s.nimbus.RestoreState(ctx, name, source))
}

func (s service) DropState(ctx context.Context, name, savepoint string, discardRows bool) error {
	return s.nimbus.DropState(ctx, name, savepoint, discardRows)
}

func (s service) ReadStateFile(ctx context.Context, name, jsonFile string, offset int64) ([]byte, error) {
	file, err := parseArgument[manifest.File]("file", jsonFile)
	if err != nil {
		return nil, err
	}
	return s.nimbus.ReadStateFile(ctx, name, file, offset)
}

func (s service) BeginStateImport(ctx context.Context, name string, discardRows bool) (int64, error) {
	return s.nimbus.BeginStateImport(ctx, name, discardRows)
}

func (s service) ImportStateFile(ctx context.Context, name, file, location string) (string, error) {
	return answerInJSON(s.nimbus.ImportStateFile(ctx, name, file, location))
}
