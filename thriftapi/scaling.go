package thriftapi

import (
	"encoding/json"
	"fmt"

	"github.com/galestream/gale/internal/scaling"
)

func encodeScaling(report *scaling.Report) (*string, error) {
	if report == nil {
		return nil, nil
	}
	text, err := json.Marshal(report)
	if err != nil {
		return nil, fmt.Errorf("the autoscaler's report: %w", err)
	}
	return new(string(text)), nil
}

func decodeScaling(text *string) (report *scaling.Report, _ error) {
	if text == nil {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(*text), &report); err != nil {
		return nil, fmt.Errorf("the autoscaler's report: %w", err)
	}
	return report, nil
}
