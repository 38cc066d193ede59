package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/paymodel"
)

// asProgram makes the test's executable be the example, which saves building that.
const asProgram = "RUN_PAYMENTS_EXAMPLE"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	m.Run()
}

func readSample(t *testing.T) (payments []paymodel.Payment, countries map[string]string) {
	lines, err := os.ReadFile("data/payments.jsonl")
	testenv.Must(t, err)
	for line := range bytes.Lines(lines) {
		var p paymodel.Payment
		if json.Unmarshal(line, &p) == nil {
			payments = append(payments, p)
		}
	}
	table, err := os.ReadFile("data/customers.csv")
	testenv.Must(t, err)
	rows, err := csv.NewReader(bytes.NewReader(table)).ReadAll()
	testenv.Must(t, err)
	countries = map[string]string{}
	for _, row := range rows[1:] {
		countries[row[0]] = row[2]
	}
	return payments, countries
}

func TestWithNoArgumentsItPrintsTheResultsOfTheSampleAndExits(t *testing.T) {
	results := paymodel.Compute(readSample(t))
	var want []string
	for _, a := range results.Alerts {
		want = append(want, fmt.Sprintf("alerts: %+v", a))
	}
	for _, s := range results.Sessions {
		want = append(want, fmt.Sprintf("sessions: %s/%s %v %d", s.Start.Format(time.RFC3339), s.End.Format(time.RFC3339), s.Key, s.Value))
	}
	for _, r := range results.Revenue {
		want = append(want, fmt.Sprintf("revenue: %+v", r))
	}

	executable, err := os.Executable()
	testenv.Must(t, err)
	command := exec.Command(executable)
	command.Dir, command.Env = testenv.Root(), append(testenv.EnvironWithSettings(t, ""), asProgram+"=1")
	output := testenv.StartCommand(t, command).Expect(0, "alerts: {Card:4001 Country:SE Payment:p12 Count:6}").Stdout()

	got := strings.Split(strings.TrimSpace(output), "\n")
	got = slices.DeleteFunc(got, func(line string) bool {
		return strings.HasPrefix(line, "rejected: ") && strings.Contains(line, "payments.jsonl:20 ")
	})
	if rejections := strings.Count(output, "rejected: "); rejections != 1 {
		t.Errorf("the line that is cut off was rejected %d times", rejections)
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the output (-want +got):\n%s", diff)
	}
}
