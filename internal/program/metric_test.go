package program

import (
	"strings"
	"testing"
)

// Two such names could become one in a heartbeat's JSON.
func TestAMetricWhoseNameIsNotUTF8IsReported(t *testing.T) {
	var reported error
	task := NewTask(Surroundings{Report: func(err error) { reported = err }})
	task.Metric("caf\xe9").Add(1)
	if reported == nil || !strings.Contains(reported.Error(), "UTF-8") || len(task.Metrics()) > 0 {
		t.Errorf("it reported %v, and kept %v", reported, task.Metrics())
	}
}
