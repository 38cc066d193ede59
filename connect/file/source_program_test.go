package file

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

// programVariable makes the test binary a topology's program, with the arguments that it holds.
const programVariable = "GALE_TEST_FILE_PROGRAM"

type programParameters struct {
	Input, Prices, Output string
	Follow                bool
}

type sale struct {
	Item string
	At   time.Time
}

var programDefinitions = []topology.AnyDefinition{
	topology.Define("copy", func(b *topology.Builder, p programParameters) error {
		source := Read(p.Input, CSV[stockItem]())
		if p.Follow {
			source = Follow(p.Input, CSV[stockItem]())
		}
		b.Checkpoints(10 * time.Millisecond)
		stream.From(b, "in", source).Parallelism(2).To("out", CSVSink[stockItem](Target{Dir: p.Output, RollAge: time.Millisecond}))
		return nil
	}),
	topology.Define("pipe", func(b *topology.Builder, _ programParameters) error {
		b.Checkpoints(10 * time.Millisecond)
		stream.From(b, "in", Stdin(JSONLines[stockItem]())).Parallelism(2).Print("item")
		stream.Map(stream.Failures(b), func(f stream.Failure) string { return f.Place }).Print("bad")
		return nil
	}),
	topology.Define("revenue", func(b *topology.Builder, p programParameters) error {
		prices := stream.NewTable(b, "prices", Table(p.Prices, CSV[stockItem](), func(item stockItem) string { return item.Name }))
		sales := stream.From(b, "sales", Read(p.Input, CSV[sale]())).Parallelism(2).Timed(func(s sale) time.Time { return s.At }, 0, window.DropLate())
		priced := stream.Lookup(stream.KeyBy(sales, func(s sale) string { return s.Item }), "price", prices,
			func(_ sale, item stockItem, _ bool) stockItem { return item })
		byName := stream.KeyBy(priced, func(item stockItem) string { return item.Name })
		totals := stream.Sum(byName, "sum", window.Tumbling(time.Hour), func(item stockItem) float64 { return item.Price })
		stream.Map(totals, func(r stream.Result[string, float64]) string { return fmt.Sprint(r.Key, " ", r.Value) }).Print("hour")
		return nil
	}),
}

func programCommand(arguments ...string) *exec.Cmd {
	command := exec.Command(os.Args[0])
	command.Env = append(os.Environ(), programVariable+"="+strings.Join(arguments, "\n"))
	return command
}

func TestMain(m *testing.M) {
	if arguments := os.Getenv(programVariable); arguments != "" {
		os.Args = append(os.Args[:1], strings.Split(arguments, "\n")...)
		gale.Main(programDefinitions...)
	}
	m.Run()
}

// copied returns what the copy program has written, as this package reads it.
func copied(t *testing.T, dir string) (items []string) {
	files, err := listFiles(dir, false, nil)
	testenv.Must(t, err)
	for path := range files {
		text, err := os.ReadFile(path)
		testenv.Must(t, err)
		items = append(items, strings.Split(parseText(t, string(text), CSV[stockItem]()), "|")...)
	}
	slices.Sort(items)
	return items
}

func TestAFollowingProgramGoesOnAfterAKillAndRotation(t *testing.T) {
	t.Parallel()
	folder := newInputFolder(t)
	const header = "name;unit price\n"
	var want []string
	log := func() {
		for _, name := range []string{"=1+1", "two\nlines", " padded ", "'quoted"} {
			price := len(want)
			folder.append("in/app.csv", fmt.Sprintf("\"%s\";%d\n", name, price))
			want = append(want, fmt.Sprint(stockItem{name, float64(price)}))
		}
	}
	folder.write("in/app.csv", header)
	for round := range 3 {
		log()
		program := testenv.StartCommand(t, programCommand("copy", "--follow", "--input", folder.path("in/app.csv"),
			"--output", folder.path("out"), "--gale-state", folder.path("state")))
		testenv.Eventually(t, "the rows to be copied", func() bool { return len(copied(t, folder.path("out"))) >= len(want) })
		if round == 2 {
			break
		}
		log()
		program.Signal(os.Kill)
		program.Wait()
		log()
		folder.write(fmt.Sprintf("in/app.csv-2025010%d.gz", round+1), gzipText(folder.text("in/app.csv")))
		folder.write("in/app.csv", header)
	}
	slices.Sort(want)
	if got := copied(t, folder.path("out")); !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}

func TestAReadingProgramEndsAndSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	folder := newInputFolder(t)
	run := func() *testenv.Command {
		return testenv.StartCommand(t, programCommand("copy", "--input", folder.path("*.csv"), "--output", folder.path("out"), "--gale-state", folder.path("state")))
	}
	run().Expect(1, "there is no file to read")
	folder.write("a.csv", "name,unit price\ntea,1\n")
	run().Expect(0)
	folder.write("b.csv", "name,unit price\nrum,2\ngin,dear\n")
	run().Expect(1, "b.csv:3", `"dear"`, "stream.Failures")
	folder.write("b.csv", "name,unit price\nrum,2\ngin,3\n")
	run().Expect(0)
	if got := copied(t, folder.path("out")); !slices.Equal(got, []string{"{gin 3}", "{rum 2}", "{tea 1}"}) {
		t.Errorf("got %q", got)
	}
}

func TestAnOpenPipeHoldsUpNoCheckpoint(t *testing.T) {
	t.Parallel()
	command := programCommand("pipe")
	pipe, err := command.StdinPipe()
	testenv.Must(t, err)
	program := testenv.StartCommand(t, command)
	_, err = io.WriteString(pipe, "{\"name\":\"tea\"}\nnonsense\n{\"name\":")
	testenv.Must(t, err)
	program.Await("Name:tea")
	program.Await("bad: standard input:2")
	_, err = io.WriteString(pipe, `"rum"}`)
	testenv.Must(t, err)
	testenv.Must(t, pipe.Close())
	program.Expect(0, "Name:rum")
}

func TestMoreFilesDoNotStartAFiredWindowAgain(t *testing.T) {
	t.Parallel()
	folder := newInputFolder(t)
	folder.write("prices.csv", "name,unit price\ntea,2\n")
	expect := func(want string) {
		program := testenv.StartCommand(t, programCommand("revenue", "--input", folder.path("sales"), "--prices", folder.path("prices.csv"),
			"--gale-state", folder.path("state"))).Expect(0)
		if got := program.Stdout(); got != want {
			t.Errorf("got %q; want %q", got, want)
		}
	}
	folder.write("sales/1.csv", "item,at\ntea,2026-03-14T10:00:00Z\ntea,2026-03-14T10:10:00Z\ntea,2026-03-14T10:20:00Z\n")
	expect("hour: tea 6\n")
	folder.write("sales/2.csv", "item,at\ntea,2026-03-14T10:30:00Z\ntea,2026-03-14T11:00:00Z\ntea,2026-03-14T11:10:00Z\n")
	expect("hour: tea 4\n")
}

func TestAJobWithATableAndWindowsNeedsNoServer(t *testing.T) {
	t.Parallel()
	folder := newInputFolder(t)
	const shops, hours = 5, 48
	folder.write("prices.csv", "name,unit price\ntea,9\ntea,2\n")
	for shop := range shops {
		var text strings.Builder
		text.WriteString("item,at\n")
		for minute := range hours * 60 {
			fmt.Fprintf(&text, "tea,%s\n", time.Unix(int64(60*minute+shop), 0).UTC().Format(time.RFC3339))
		}
		folder.write(fmt.Sprintf("sales/%d.csv", shop), text.String())
	}
	program := testenv.StartCommand(t, programCommand("revenue", "--input", folder.path("sales"), "--prices", folder.path("prices.csv"))).Expect(0)
	if got := program.Stdout(); got != strings.Repeat(fmt.Sprintf("hour: tea %d\n", 2*60*shops), hours) {
		t.Errorf("got %q", got)
	}
}
