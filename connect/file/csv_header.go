package file

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	// usualSeparators are tried on each row until one makes it the header.
	usualSeparators = ",;\t|"
	// maxTitleRows is how many rows with something in them may stand above the header.
	maxTitleRows = 100
)

// A csvHeader is a row, taken as the names of the columns.
type csvHeader struct {
	line      int64
	separator rune
	cells     []string
	// fields has, for each cell, the name of the field that its column fills, or "".
	fields []string
	// named is the number of cells up to the last that has a name.
	named int
	// isPadded says that spaces follow the names, as in a file whose columns are lined up.
	isPadded bool

	// found counts the fields that have a column. Missing are those that need one and have none, and repeated have several.
	found             int
	missing, repeated []string
}

// findHeader reads up to and including the first row that names every column which the fields need.
func findHeader(text *scanner, fields []csvField, options *readOptions) (csvHeader, error) {
	text.separators = usualSeparators
	if options.separator != 0 {
		text.separators = string(options.separator)
	}
	var closest csvHeader
	for titles := 0; titles <= maxTitleRows; {
		row, err := text.next()
		if isEnd(err) && titles > 0 {
			break
		}
		if err != nil {
			return csvHeader{}, err
		}
		// Excel reads and writes a first line such as "sep=;".
		declared, isDeclared := bytes.CutPrefix(bytes.ToLower(bytes.Trim(row.text, `"`)), []byte("sep="))
		if isDeclared && len(declared) > 0 && isSeparator(rune(declared[0])) && titles == 0 {
			text.separators = string(declared[:1])
			continue
		}
		if len(bytes.Trim(row.text, text.separators+` "`)) == 0 {
			continue
		}
		header := bestHeader(row, text.separators, fields)
		if header.found > 0 && header.missing == nil && row.problem == nil {
			return header, header.checkRepeats()
		}
		if titles == 0 || header.isBetterThan(closest) {
			closest = header
		}
		titles++
	}
	return csvHeader{}, closest.whyNot(fields)
}

// bestHeader cuts a row at whichever separator finds the most fields.
func bestHeader(row textLine, separators string, fields []csvField) csvHeader {
	var best csvHeader
	for i, separator := range separators {
		header := newCSVHeader(row, separator, fields)
		if i == 0 || header.isBetterThan(best) {
			best = header
		}
	}
	return best
}

func newCSVHeader(row textLine, separator rune, fields []csvField) csvHeader {
	h := csvHeader{line: row.number, separator: separator, cells: newCellSplitter(separator).split(row.text)}
	h.fields = make([]string, len(h.cells))
	columns := map[string][]int{}
	for i, cell := range h.cells {
		if strings.TrimSpace(cell) != "" {
			h.named = i + 1
			h.isPadded = h.isPadded || strings.HasSuffix(cell, " ") || strings.HasPrefix(cell, " ")
		}
		folded := foldName(cell)
		columns[folded] = append(columns[folded], i)
	}
	for _, field := range fields {
		places := columns[field.folded]
		if len(places) > 1 {
			h.repeated = append(h.repeated, field.name)
		}
		if len(places) > 0 {
			h.fields[places[0]] = field.name
			h.found++
		} else if !field.isOptional {
			h.missing = append(h.missing, field.name)
		}
	}
	return h
}

func (h csvHeader) isBetterThan(other csvHeader) bool {
	if h.found != other.found {
		return h.found > other.found
	}
	return h.named > other.named && (h.line == other.line || other.named <= 1)
}

func (h csvHeader) checkRepeats() error {
	if h.repeated != nil {
		return fmt.Errorf("its header, on line %d, has the column %q more than once: rename or remove the others", h.line, h.repeated[0])
	}
	return nil
}

// whyNot explains why the row that came closest is not the header.
func (h csvHeader) whyNot(fields []csvField) error {
	row := strings.Join(h.cells, string(h.separator))
	if !utf8.ValidString(row) {
		return errNotUTF8
	}
	if h.found > 0 && h.missing == nil {
		return fmt.Errorf("its header, on line %d, is too long or has a quote that is not closed", h.line)
	}
	if h.found > 0 {
		return fmt.Errorf("its header, on line %d, lacks the columns %q. It is %.300q: rename the columns, or tag the fields with their names, as in `csv:\"name\"`",
			h.line, h.missing, row)
	}
	var names []string
	for _, field := range fields {
		names = append(names, field.name)
	}
	return fmt.Errorf("it has no header with the columns %q. Line %d is %.300q: add a header, tag the fields with the columns' names, or set file.Separator",
		names, h.line, row)
}

// isRepeatedBy recognises the header again, as in files that were joined. Under a single column, that is taken as a value.
func (h csvHeader) isRepeatedBy(cells []string) bool {
	return h.named > 1 && slices.Equal(cells, h.cells)
}

// foldName drops what people vary in a column's name.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(name))
}
