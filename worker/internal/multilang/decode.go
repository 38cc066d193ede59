package multilang

import (
	"fmt"
	"log/slog"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/galestream/gale/internal/value"
)

// The commands that [Child.Receive] returns. A child may make up others.
const (
	Emit    = "emit"
	Ack     = "ack"
	Fail    = "fail"
	Metrics = "metrics"
	Sync    = "sync"
)

// The commands that this package deals with. The answer to the handshake has none, and is given one.
const (
	logCommand   = "log"
	errorCommand = "error"
	pid          = "pid"
)

// maxDepth is just past what a tuple can hold, so that the emit is what refuses a deeper value.
const maxDepth = 101

// A Message is what a child sent. Its slices are reused for the next.
type Message struct {
	Command string
	// ID is the JSON of a spout's id or of a bolt's input, or "".
	ID string

	// These are an emit's. Task is 0 unless it is direct, and Anchors are JSON.
	Stream      string
	Task        int
	Values      []any
	Anchors     []string
	NeedTaskIDs bool
	// Declined says that need_task_ids was false. A direct emit gets no answer either way.
	Declined bool

	// These are a metric's.
	Name   string
	Params any

	text  string
	level slog.Level
}

// levels are by their numbers in the protocol.
var levels = map[string]slog.Level{"0": slog.LevelDebug, "1": slog.LevelDebug, "3": slog.LevelWarn, "4": slog.LevelError}

func (m *Message) decode(text string) error {
	clear(m.Values)
	*m = Message{Values: m.Values[:0], Anchors: m.Anchors[:0]}
	var hasTuple, hasPID bool
	gjson.Parse(text).ForEach(func(key, member gjson.Result) bool {
		if member.Type == gjson.Null {
			return true
		}
		switch key.Str {
		case "command":
			m.Command = member.Str
		case "id":
			m.ID = member.Raw
		case "stream":
			m.Stream = member.String()
		case "task":
			m.Task = int(member.Int())
		case "tuple":
			hasTuple, m.Values = member.IsArray(), appendItems(m.Values, member, 0)
		case "anchors":
			member.ForEach(func(_, anchor gjson.Result) bool { m.Anchors = append(m.Anchors, anchor.Raw); return true })
		case "need_task_ids":
			m.Declined = member.Type == gjson.False
		case "name":
			m.Name = member.String()
		case "params":
			m.Params = plain(member, 0)
		case "msg":
			m.text = member.String()
		case "level":
			m.level = levels[member.Raw]
		case pid:
			hasPID = true
		}
		return true
	})
	m.NeedTaskIDs = !m.Declined && m.Task == 0
	switch {
	case m.Command == "" && hasPID:
		m.Command = pid
	case m.Command == "":
		return fmt.Errorf("sent a message with no command, %.300q", strings.TrimSpace(text))
	case m.Command == Emit && !hasTuple:
		return fmt.Errorf("sent an emit whose tuple is not a list, %.300q", strings.TrimSpace(text))
	}
	return nil
}

// InputID returns the number in the JSON of an id that a bolt was given.
func InputID(id string) (int64, error) { return strconv.ParseInt(strings.Trim(id, `"`), 10, 64) }

func appendItems(items []any, list gjson.Result, depth int) []any {
	list.ForEach(func(_, item gjson.Result) bool { items = append(items, plain(item, depth)); return true })
	return items
}

// plain returns JSON as a value that a tuple can hold.
func plain(v gjson.Result, depth int) any {
	switch {
	case v.Type == gjson.Number:
		return number(v)
	case v.Type != gjson.JSON:
		return v.Value()
	case depth == maxDepth:
		return nil
	case v.IsArray():
		return appendItems(nil, v, depth+1)
	}
	entries := map[string]any{}
	v.ForEach(func(key, entry gjson.Result) bool { entries[key.Str] = plain(entry, depth+1); return true })
	return entries
}

// number keeps an integer exact, and of the kind that Go's would be, so that both hash alike.
func number(v gjson.Result) any {
	if v.Raw == notANumber {
		return math.NaN()
	}
	if strings.ContainsAny(v.Raw, ".eE") {
		return v.Num
	}
	if n, err := strconv.ParseInt(v.Raw, 10, 64); err == nil {
		return n
	}
	n, _ := new(big.Int).SetString(v.Raw, 10)
	if n.IsUint64() {
		return n.Uint64()
	}
	return value.EncodeObject(n)
}
