package file

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/galestream/gale/topology"
)

// parseText gives each record, each bad one as "line N: cause", and any error that ends the text. It reads the text twice,
// to show that it does not matter how that arrives.
func parseText[T any](t *testing.T, text string, format Format[T], options ...Option) string {
	t.Helper()
	parse := func(in io.Reader) (results []string) {
		settings := newReadOptions(options)
		lines := newTextScanner(in, settings)
		lines.isWhole = true
		lines.peek(16)
		decode, err := format.open(lines, settings)
		for err == nil {
			var line textLine
			line, err = lines.next()
			if err != nil {
				break
			}
			record, problem := decode.record(line)
			if problem == nil {
				results = append(results, fmt.Sprint(record))
			} else if !errors.Is(problem, errNoRecord) {
				results = append(results, fmt.Sprintf("line %d: %v", line.number, problem))
			}
		}
		if !isEnd(err) {
			results = append(results, cannotRead("it", err).Error())
		}
		return results
	}
	whole := strings.Join(parse(strings.NewReader(text)), "|")
	if trickled := strings.Join(parse(iotest.OneByteReader(strings.NewReader(text))), "|"); trickled != whole {
		t.Errorf("got %q at once, but %q byte by byte", whole, trickled)
	}
	return whole
}

// expectParts checks that got has each part of want between its "…", in order, and nothing before or after them.
func expectParts(t *testing.T, got, want string) {
	t.Helper()
	parts := strings.Split(want, "…")
	rest, fits := strings.CutPrefix(got, parts[0])
	for _, part := range parts[1:] {
		_, after, found := strings.Cut(rest, part)
		rest, fits = after, fits && found
	}
	if !fits || rest != "" && !strings.HasSuffix(want, "…") {
		t.Errorf("got %q; want %q", got, want)
	}
}

func utf16Text(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

type stockItem struct {
	Name  string
	Price float64 `csv:"unit price"`
}

func TestCSVAsPeopleSaveItReadsAsACleanFile(t *testing.T) {
	const clean = "name,unit price\ntea,1.5\nrøg,20\n"
	for name, text := range map[string]string{
		"clean":            clean,
		"byte-order mark":  "\ufeff" + clean,
		"UTF-16":           utf16Text(clean),
		"gzip":             gzipText(utf16Text(clean)),
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"semicolons":       strings.ReplaceAll(clean, ",", ";"),
		"tabs":             "x\tname\tunit price\n\ttea\t1.5\n\trøg\t20\n",
		"sep=":             "sep=:\n" + strings.ReplaceAll(clean, ",", ":"),
		"no final newline": strings.TrimSpace(clean),
		"empty rows":       "\n,\nname,unit price\n\ntea,1.5\n , \n,,,\nrøg,20\n\n",
		"title":            "\"Stock\" in May, by name\nname,of the shop\n\n" + clean,
		"header's case":    "NAME,\"Unit_\nPrice\"\ntea,1.5\nrøg,20\n",
		"padding":          "name , unit price\ntea  , 1.5\n \"røg\", 20 \n",
		"other columns":    ",unit price,n,n,name,\n0,1.5,a,\"b\nc\",tea,\n1,20,5\" disk,,røg\n",
		"joined files":     "name,unit price\ntea,1.5\n\ufeffname,unit price\nrøg,20\n",
	} {
		t.Run(name, func(t *testing.T) { expectParts(t, parseText(t, text, CSV[stockItem]()), "{tea 1.5}|{røg 20}") })
	}
}

func TestCSVThatIsWrongOrAmbiguousIsNamed(t *testing.T) {
	const header = "name,unit price\n"
	for name, c := range map[string]struct {
		text, want string
		options    []Option
	}{
		"quoted line breaks":  {text: header + "\"a\r\n\"\"b\"\"\",1\r\nc,x\r\n", want: "{a\n\"b\" 1}|line 4: column \"unit price\" has \"x\"…"},
		"unclosed quote":      {text: header + "\"a,1\nb,2\n", want: "line 2: a quoted cell is never closed…|{b 2}"},
		"quote closed later":  {text: header + "\"a,1\nb,2\n\"c\",3\n", want: "line 2: a quoted cell…|{b 2}|{c 3}"},
		"long quoted cell":    {text: header + "\"a,1\nb,2\nc,3\nd,4\ne,5\nf,6\n", want: "line 2: the row is longer…|{b 2}|{c 3}|{d 4}|{e 5}|{f 6}", options: []Option{MaxRecordBytes(20)}},
		"too many cells":      {text: header + "a,1,5\n", want: "line 2: the row has 3 cells, and the header 2…"},
		"too few cells":       {text: header + "That is all\n", want: "line 2: the row has 1 cells…"},
		"empty number":        {text: header + "a,\n", want: "line 2: …make the field a pointer"},
		"decimal comma":       {text: "name;unit price\na;1,5\n", want: "line 2: …file.Decimal(',')…"},
		"point or thousands":  {text: "name;unit price\na;1.234\n", want: "line 2: …decimals or thousands…"},
		"said to be a point":  {text: "name;unit price\na;1.234\nb;1,234.5\nc;1,5\n", want: "{a 1.234}|{b 1234.5}|line 4: …", options: []Option{Decimal('.')}},
		"said to be a comma":  {text: "name;unit price\na;1.234\nb;-1 234,5\nc;1.5\n", want: "{a 1234}|{b -1234.5}|line 4: …decimal point…", options: []Option{Decimal(',')}},
		"spaces":              {text: header + " a ,1\nb ,2\n\" c\n \" ,3\n \" d \",4\n", want: "{a 1}|{b  2}|line 4: …|line 5: …|{ d  4}"},
		"spaces after breaks": {text: "x,name,unit price\n\"a\r\nb\", c ,\u22121\n", want: "{c -1}"},
		"guarded formula":     {text: header + "'=A1,1\n'tis,2\n", want: "{=A1 1}|{'tis 2}"},
		"missing column":      {text: "Stock\nname,cost\na,1\n", want: `cannot read it: its header, on line 2, lacks the columns ["unit price"]…`},
		"repeated column":     {text: "name,Name,unit price\n", want: `cannot read it: …"Name" more than once…`},
		"no header":           {text: "a,1\n", want: "cannot read it: it has no header…"},
		"nothing":             {text: "\n\n", want: ""},
		"Windows-1252":        {text: header + "r\xf8g,1\n", want: "line 2: the text is not UTF-8…"},
		"with a Charset":      {text: header + "r\xf8g,1\n", want: "{røg 1}", options: []Option{Charset(charmap.Windows1252)}},
		"workbook":            {text: "PK\x03\x04\x14\x00", want: "cannot read it: it is a workbook…"},
		"UTF-16 with no mark": {text: utf16Text(header)[2:], want: "cannot read it: …no byte-order mark…"},
		"cut gzip":            {text: strings.TrimSuffix(gzipText(header+"a,1\nb,2"), "\x00"), want: "{a 1}|cannot read it: its gzipped data is cut short…"},
	} {
		t.Run(name, func(t *testing.T) { expectParts(t, parseText(t, c.text, CSV[stockItem](), c.options...), c.want) })
	}
}

func TestCSVTimesNeedAZone(t *testing.T) {
	type visit struct {
		At    time.Time
		Score *int
		Note  string `csv:",omitempty"`
	}
	const text = "at,score\n2025-01-02 03:04:05Z,\n02/01/2025,\n"
	expectParts(t, parseText(t, text, CSV[visit]()), "{2025-01-02 03:04:05 +0000 UTC <nil> }|line 3: …file.TimeLayout…")
	expectParts(t, parseText(t, text, CSV[visit](), TimeLayout("02/01/2006", time.FixedZone("", 5400))), "line 2: …|{2025-01-02 00:00:00 +0130…")
}

func TestCSVFromOtherToolsKeepsItsValues(t *testing.T) {
	type visit struct {
		At    time.Time
		Count int
	}
	got := parseText(t, "at,count\n2025-01-02 03:04:05.5+0130,12.0\n2025-01-02 03:04:05+00,12.000\n", CSV[visit]())
	expectParts(t, got, "{2025-01-02 03:04:05.5 +0130… 12}|line 3: column \"Count\"…")
}

func TestCSVCanHaveAnySeparator(t *testing.T) {
	expectParts(t, parseText(t, "name^unit price\ntea, green^2.5\n", CSV[stockItem](), Separator('^')), "{tea, green 2.5}")
}

func TestJSONLinesRefusesADocument(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff{\"name\":\"a\"}\r\n\r\nnull\n{\"price\":\"x\"}\n{\"name\":\n{\"price\":2}": "{a 0}|line 3: null is not a record|line 4: …|line 5: each line must be…|{ 2}",
		"[\n{\"name\":\"a\"}\n]\n": "cannot read it: it is a JSON array…",
		`[{"name":"a"}]`:           "cannot read it: it is a JSON array…",
		"{\n \"name\": \"a\"\n}\n": "cannot read it: its JSON is spread over several lines…",
	} {
		expectParts(t, parseText(t, text, JSONLines[stockItem]()), want)
	}
	expectParts(t, parseText(t, "[1,2]\n[3]\n", JSONLines[[]int]()), "[1 2]|[3]")
}

func TestLinesHaveALimit(t *testing.T) {
	got := parseText(t, "\x00\x00a\r\n\n12345\r1234\n123456", Lines(), MaxRecordBytes(4))
	expectParts(t, got, "a||line 3: the line is longer than 4 bytes…|1234|line 5: the line is longer…")
}

func TestMistakesAreRefusedAtSubmit(t *testing.T) {
	type nested struct{ Tags map[string]int }
	type twice struct{ UserID, UserId string } //nolint:revive // the clash is what is tested
	for want, problems := range map[string][]string{
		"must be a struct":   newFileSource("x", CSV[int](), nil).Check(topology.Node{}, nil),
		"map[string]int":     newFileSource("x", CSV[nested](), nil).Check(topology.Node{}, nil),
		"two of whose":       newFileSource("x", CSV[twice](), nil).Check(topology.Node{}, nil),
		"needs a format":     newFileSource("x", Format[int]{}, nil).Check(topology.Node{}, nil),
		"needs the name":     newFileSource("", Lines(), nil).Check(topology.Node{}, nil),
		"has **":             newFileSource("logs/**/*.log", Lines(), nil).Check(topology.Node{}, nil),
		"only CSV can use":   newFileSource("x", Lines(), []Option{Decimal(',')}).Check(topology.Node{}, nil),
		"MaxRecordBytes(-1)": newFileSource("x", Lines(), []Option{MaxRecordBytes(-1)}).Check(topology.Node{}, nil),
	} {
		if len(problems) != 1 || !strings.Contains(problems[0], want) {
			t.Errorf("got %q; want %q", problems, want)
		}
	}
}
