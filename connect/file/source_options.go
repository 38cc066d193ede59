package file

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/encoding"
)

const (
	defaultRecordBytes = 1 << 20
	maxRecordBytes     = 16 << 20
	defaultIdleTimeout = 10 * time.Second
)

// An Option changes how a source reads.
type Option func(*readOptions)

type readOptions struct {
	recordBytes int
	// encoding is nil for UTF-8.
	encoding    encoding.Encoding
	areWhole    bool
	idleTimeout time.Duration
	mayBeIdle   bool

	// separator and decimal are 0, and timeLayout is "", unless they were given.
	separator, decimal rune
	timeLayout         string
	timeZone           *time.Location
}

// MaxRecordBytes sets the length above which a line or a row is a bad record. It is 1 MiB unless set, and at most 16 MiB.
func MaxRecordBytes(n int) Option { return func(o *readOptions) { o.recordBytes = n } }

// Charset names the encoding of text that has no byte-order mark, such as charmap.Windows1252. It is UTF-8 unless set.
func Charset(e encoding.Encoding) Option { return func(o *readOptions) { o.encoding = e } }

// Whole tells [Follow] that each file is complete when it appears, as one that is moved into the folder is. A last line
// then needs no line break.
func Whole() Option { return func(o *readOptions) { o.areWhole = true } }

// IdleTimeout is for [Follow] on a timed stream. A file that has had nothing new for d no longer holds back the event
// time of the source's other files. It is 10 s unless set.
//
// If it is set, the topology's other sources also stop waiting for this one once all its files have been quiet for that
// long.
func IdleTimeout(d time.Duration) Option {
	return func(o *readOptions) { o.idleTimeout, o.mayBeIdle = d, true }
}

// Separator sets what divides the cells of [CSV]. Unless it is set, each file's header shows whether that is a comma, a
// semicolon, a tab or a vertical bar.
func Separator(separator rune) Option { return func(o *readOptions) { o.separator = separator } }

// Decimal says whether the numbers in [CSV] have a decimal '.' or ','. The other mark, or a space, may then group thousands.
func Decimal(mark rune) Option { return func(o *readOptions) { o.decimal = mark } }

// TimeLayout says how the times in [CSV] are written, as for [time.ParseInLocation]. They are in RFC 3339 unless it is set.
func TimeLayout(layout string, zone *time.Location) Option {
	return func(o *readOptions) { o.timeLayout, o.timeZone = layout, zone }
}

func newReadOptions(options []Option) *readOptions {
	o := &readOptions{recordBytes: defaultRecordBytes, idleTimeout: defaultIdleTimeout}
	for _, apply := range options {
		apply(o)
	}
	return o
}

// problems returns what is wrong with the format or the options, as a [topology.Checker] does.
func (f Format[T]) problems(o *readOptions) (problems []string) {
	add := func(isWrong bool, format string, args ...any) {
		if isWrong {
			problems = append(problems, fmt.Sprintf(format, args...))
		}
	}
	add(f.begin == nil, "needs a format: file.Lines, file.JSONLines or file.CSV")
	add(f.problem != nil, "%v", f.problem)
	add(o.recordBytes < 1 || o.recordBytes > maxRecordBytes, "has MaxRecordBytes(%d), which must be from 1 to %d", o.recordBytes, maxRecordBytes)
	add(o.idleTimeout <= 0, "has IdleTimeout(%v), which must be positive", o.idleTimeout)
	add(o.separator != 0 && !isSeparator(o.separator), "has Separator(%q), which must be an ASCII character other than a quote or a line break", o.separator)
	add(o.decimal != 0 && o.decimal != '.' && o.decimal != ',', "has Decimal(%q), which must be '.' or ','", o.decimal)
	add(o.timeLayout != "" && o.timeZone == nil, "has a TimeLayout with no zone: give one, such as time.UTC")
	add(!f.isCSV && (o.separator != 0 || o.decimal != 0 || o.timeLayout != ""), "has a Separator, a Decimal or a TimeLayout, which only CSV can use")
	return problems
}

func isSeparator(r rune) bool { return r > 0 && r < 0x7f && !strings.ContainsRune("\"\r\n", r) }
