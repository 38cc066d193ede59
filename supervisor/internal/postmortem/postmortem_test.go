package postmortem_test

import (
	"strings"
	"testing"

	"github.com/galestream/gale/supervisor/internal/postmortem"
)

// The supervisor's tests crash real programs. These cover what other threads may write meanwhile, which is down to chance.
func TestOutputOfOtherThreadsDoesNotHideTheFailingGoroutine(t *testing.T) {
	const (
		cause   = "fatal error: out of memory\n"
		system  = "\nruntime stack:\nruntime.throw({0x1, 0x2})\n\t/go/panic.go:1 +0x1\n"
		failing = "\ngoroutine 9 gp=0x1 m=0 mp=0x2 [running]:\nmain.grow()\n\t/src/main.go:7 +0x1 fp=0x1 sp=0x2 pc=0x3\n"
		idle    = "\ngoroutine 1 gp=0x1 m=nil [select]:\nmain.wait()\n\t/src/main.go:9 +0x1\n"
		chatter = "time=now level=INFO msg=busy\n"
	)
	for name, c := range map[string]struct {
		output     string
		linesAfter int
	}{
		"a second thread fails alike": {cause + system + failing + idle + cause + idle, 0},
		"a log line comes between":    {cause + chatter + system + chatter + failing + chatter + idle, 0},
		"a child writes last":         {cause + system + failing + idle + chatter + chatter, 2},
		"a huge line came before":     {strings.Repeat("panic: ", 1<<20) + "\n" + cause + system + failing + idle, 0},
	} {
		report, found := postmortem.LastCrash(strings.NewReader(c.output))
		isRight := found && report.LinesAfter == c.linesAfter && strings.HasPrefix(report.Text, cause) &&
			strings.Contains(report.Text, "main.grow()\n\t/src/main.go:7 +0x1\n") && !strings.Contains(report.Text, "main.wait")
		if !isRight {
			t.Errorf("%s: got %+v", name, report)
		}
	}
}

// Every task's goroutine has labels, which a program prints if its module is for Go 1.27 or later.
func TestAGoroutinesLabelsDoNotHideItsCrash(t *testing.T) {
	for _, labels := range []string{
		`{component: count, task: 3}`,
		`{component: "panic: [x]", task: 3}`,
		`{query: ` + strings.Repeat("x", 2000) + `}`,
	} {
		output := "panic: boom\n\ngoroutine 9 [running] " + labels + ":\nmain.grow()\n\t/src/main.go:7 +0x1\n" +
			"\ngoroutine 1 [select]:\nmain.wait()\n\t/src/main.go:9 +0x1\n"
		report, found := postmortem.LastCrash(strings.NewReader(output))
		isRight := found && report.LinesAfter == 0 && strings.HasPrefix(report.Text, "panic: boom\n\ngoroutine 9 ") &&
			strings.Contains(report.Text, "main.grow()") && !strings.Contains(report.Text, "main.wait")
		if !isRight {
			t.Errorf("with the labels %.40s: got %+v", labels, report)
		}
	}
}
