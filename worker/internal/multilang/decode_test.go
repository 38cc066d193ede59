package multilang

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/galestream/gale/internal/value"
)

// readAll returns the messages in a child's output, what was skipped, and the error unless it is the end.
func readAll(output io.Reader) (messages []Message, stray []string, err error) {
	frames := frameReader{lines: bufio.NewReaderSize(output, 16), stray: func(text string) { stray = append(stray, text) }}
	for {
		var m Message
		text, err := frames.next()
		if err == nil {
			err = m.decode(text)
		}
		if errors.Is(err, io.EOF) {
			return messages, stray, nil
		} else if err != nil {
			return messages, stray, err
		}
		messages = append(messages, m)
	}
}

const ack = `{"command": "ack", "id": "1"}`

var outputs = []struct {
	name, text string
	acks       int
	stray      []string
	problem    string
}{
	{"plain", ack + "\nend\n" + ack + "\nend\n", 2, nil, ""},
	{"indented, with blank lines", "\n{\n  \"command\": \"ack\",\n\n  \"id\": \"1\"\n}\n\nend\n", 1, nil, ""},
	{"CRLF", ack + "\r\nend\r\n", 1, nil, ""},
	{"lines before", "one\ntwo\n" + ack + "\nend\n", 1, []string{"one\ntwo"}, ""},
	{"no line break before", "50%..." + ack + "\nend\n", 1, []string{"50%..."}, ""},
	{"JSON before", `{"a": {"b": 1}}` + "\n" + ack + "\nend\n", 1, []string{`{"a": {"b": 1}}`}, ""},
	{"a dict before", "{'command': 'ls'}\n" + ack + "\nend\n", 1, []string{"{'command': 'ls'}"}, ""},
	{"a line before the end", ack + "\nhello\nend\n", 1, []string{"hello"}, ""},
	{"no line break before the end", ack + "\ndotsend\n" + ack + "\nend\n", 2, []string{"dots"}, ""},
	{"a stray end", "the\nend\n" + ack + "\nend\n", 1, []string{"the\nend"}, ""},
	{"last words", "Traceback\n", 0, []string{"Traceback"}, ""},
	{"cut off", ack[:20], 0, nil, ""},
	{"text inside", `{"command": "emit", hello` + "\n" + `"tuple": []}` + "\nend\n", 0, nil, "not JSON"},
	{"no command", `{"id": 1}` + "\nend\n", 0, nil, "no command"},
	{"no tuple", `{"command": "emit", "tuple": "word"}` + "\nend\n", 0, nil, "not a list"},
}

func TestMessagesAreToldFromStrayText(t *testing.T) {
	for _, test := range outputs {
		messages, stray, err := readAll(iotest.OneByteReader(strings.NewReader(test.text)))
		wrong := slices.ContainsFunc(messages, func(m Message) bool { return m.Command != Ack || m.ID != `"1"` })
		if wrong || len(messages) != test.acks || !slices.Equal(stray, test.stray) ||
			(err == nil) != (test.problem == "") || !strings.Contains(fmt.Sprint(err), test.problem) {
			t.Errorf("%s: got %+v, the stray text %q and the error %v", test.name, messages, stray, err)
		}
	}
}

const numbers = `{"command": "emit", "tuple": [7, 7.0, -0, 1e2, 18446744073709551615, Infinity, -Infinity, "NaN", NaN]}` + "\nend\n"

func TestNumbersKeepTheirKinds(t *testing.T) {
	messages, _, err := readAll(strings.NewReader(numbers))
	if err != nil {
		t.Fatal(err)
	}
	want := []any{int64(7), 7.0, int64(0), 100.0, uint64(math.MaxUint64), math.Inf(1), math.Inf(-1), "NaN"}
	if got := messages[0].Values; !reflect.DeepEqual(got[:8], want) || !math.IsNaN(got[8].(float64)) {
		t.Errorf("got %#v", got)
	}
}

func TestHugeIntegersPassBetweenChildren(t *testing.T) {
	const huge = "[-123456789012345678901234567890,123456789012345678901234567890]"
	messages, _, err := readAll(strings.NewReader(`{"command": "emit", "tuple": [` + huge + "]}\nend\n"))
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := value.Append(nil, messages[0].Values[0])
	if err != nil {
		t.Fatal(err)
	}
	if got, err := AppendValue(nil, value.Value(encoded).Any()); string(got) != huge {
		t.Errorf("got %s, %v", got, err)
	}
}

type endless struct{}

func (endless) Read(into []byte) (int, error) { return len(into), nil }

func TestAMessageHasALimit(t *testing.T) {
	frames := frameReader{lines: bufio.NewReaderSize(endless{}, 16<<20)}
	if _, err := frames.next(); !strings.Contains(fmt.Sprint(err), "128 MiB") {
		t.Errorf("got %v", err)
	}
}

// Whatever a child prints, nothing panics, and what it emits can be given to another child.
func FuzzDecode(f *testing.F) {
	for _, output := range outputs {
		f.Add(output.text)
	}
	f.Add(numbers)
	f.Add(`{"pid": 1}` + "\nend\n" + `{"command": "metrics", "name": "m", "params": {"a": [null]}}` + "\nend\n")
	f.Add(`{"command": "emit", "id": {}, "task": 3, "anchors": "1", "tuple": ["\ud83c\u0000", {"": [[true]]}, 99999999999999999999]}` + "\nend\n")
	f.Add(`{"command": "emit", "tuple": ` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}\nend\n")
	f.Fuzz(func(t *testing.T, output string) {
		messages, _, _ := readAll(strings.NewReader(output))
		for _, m := range messages {
			if command := AppendCommand(nil, Ack, m.ID); !isObject(command[:len(command)-len(terminator)]) {
				t.Errorf("the id %q does not go back as JSON", m.ID)
			}
			encoded, err := value.Append(nil, m.Values)
			if err != nil {
				continue // the emit is refused
			}
			text, err := AppendValue([]byte(`{"tuple":`), value.Value(encoded).Any())
			if err != nil || !isObject(append(text, '}')) {
				t.Errorf("%#v is passed on as %s, %v", m.Values, text, err)
			}
		}
	})
}
