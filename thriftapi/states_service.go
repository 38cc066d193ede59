package thriftapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/galestream/gale/internal/manifest"
)

func (s service) states() (States, error) {
	if served, ok := s.nimbus.(States); ok {
		return served, nil
	}
	return nil, errors.New("this nimbus does not serve state")
}

// answerInJSON encodes what a call of [States] returns.
func answerInJSON[T any](s service, call func(States) (T, error)) (string, error) {
	nimbus, err := s.states()
	if err != nil {
		return "", err
	}
	result, err := call(nimbus)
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
	return answerInJSON(s, func(nimbus States) ([]StateSummary, error) { return nimbus.States(ctx) })
}

func (s service) GetStateEntries(ctx context.Context, name, jsonQuery string) (string, error) {
	query, err := parseArgument[StateQuery]("query", jsonQuery)
	if err != nil {
		return "", err
	}
	return answerInJSON(s, func(nimbus States) (StateEntries, error) { return nimbus.StateEntries(ctx, name, query) })
}

func (s service) SaveState(ctx context.Context, name, savepoint string) (string, error) {
	return answerInJSON(s, func(nimbus States) (manifest.Checkpoint, error) { return nimbus.SaveState(ctx, name, savepoint) })
}

func (s service) RestoreState(ctx context.Context, name, jsonSource string) (string, error) {
	source, err := parseArgument[StateSource]("source", jsonSource)
	if err != nil {
		return "", err
	}
	return answerInJSON(s, func(nimbus States) (manifest.Checkpoint, error) { return nimbus.RestoreState(ctx, name, source) })
}

func (s service) DropState(ctx context.Context, name, savepoint string) error {
	nimbus, err := s.states()
	if err != nil {
		return err
	}
	return nimbus.DropState(ctx, name, savepoint)
}

func (s service) ReadStateFile(ctx context.Context, name, jsonFile string, offset int64) ([]byte, error) {
	nimbus, err := s.states()
	if err != nil {
		return nil, err
	}
	file, err := parseArgument[manifest.File]("file", jsonFile)
	if err != nil {
		return nil, err
	}
	return nimbus.ReadStateFile(ctx, name, file, offset)
}

func (s service) BeginStateImport(ctx context.Context, name string) (int64, error) {
	nimbus, err := s.states()
	if err != nil {
		return 0, err
	}
	return nimbus.BeginStateImport(ctx, name)
}

func (s service) ImportStateFile(ctx context.Context, name, file, location string) (string, error) {
	return answerInJSON(s, func(nimbus States) (manifest.File, error) { return nimbus.ImportStateFile(ctx, name, file, location) })
}
