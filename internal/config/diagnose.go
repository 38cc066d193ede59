package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxSuspects bounds how often diagnose parses a file again.
const maxSuspects = 20

var (
	libraryError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	dottedKey    = regexp.MustCompile(`^( *)(\w+\.[\w.-]+) *:(?:\s|$)`)
)

// slips are the usual ways to mistype a line. A cause may cite the pattern's groups.
var slips = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile("^ *```"), "a Markdown code fence: remove it, and the one that closes it"},
	{regexp.MustCompile(`^ *\t\s*$`), "tab on an empty line: remove it"},
	{regexp.MustCompile(`^ *\t`), "tab used for indentation: use spaces"},
	{regexp.MustCompile(`^[^#"']*\x{a0}`), "no-break space, as pasted from a web page: type an ordinary space"},
	{regexp.MustCompile(`^ *([\w.-]+) *:\S`), "$1: missing space after the colon"},
	{regexp.MustCompile(`^ *([\w.-]+) *=`), "$1: write key: value, not key=value"},
	{regexp.MustCompile(`^ *-[^\s-]`), "missing space after the dash"},
	{regexp.MustCompile(`^ *([\w.-]+) *: +"[^"]*\\`), "$1: a backslash starts an escape inside double quotes: use single quotes"},
	{regexp.MustCompile(`^ *([\w.-]+) *: +"[^"]*$`), "$1: the closing quote is missing"},
	{regexp.MustCompile(`^ *([\w.-]+) *: +\[[^\]]*[^\],\s]\s*$`), "$1: the closing ] is missing"},
}

// diagnose turns a syntax error into a line and a cause, since the library often names another line, in a parser's terms.
// It blames the first line that looks mistyped and without which the error changes.
func diagnose(data []byte, err error) (line int, cause string) {
	lines := strings.Split(string(data), "\n")
	indent, suspects := -1, 0
	for i, text := range lines {
		cause := slipIn(text)
		if key := dottedKey.FindStringSubmatch(text); key != nil && indent < 0 {
			indent = len(key[1])
		} else if key != nil && len(key[1]) != indent && cause == "" {
			cause = key[2] + ": indented differently from the first key: line up all the keys"
		}
		if cause == "" {
			continue
		}
		without := slices.Clone(lines)
		without[i] = ""
		if _, other := parseMapping([]byte(strings.Join(without, "\n"))); other == nil || other.Error() != err.Error() {
			return i + 1, cause
		}
		suspects++
		if suspects == maxSuspects {
			break
		}
	}
	parts := libraryError.FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(parts[1])
	if i := slices.IndexFunc(lines, func(text string) bool { return !utf8.ValidString(text) }); i >= 0 && line == 0 {
		return i + 1, "the text is not UTF-8: save the file as UTF-8"
	}
	return max(line, 1), parts[2]
}

func slipIn(line string) string {
	for _, slip := range slips {
		if match := slip.pattern.FindStringSubmatchIndex(line); match != nil {
			return string(slip.pattern.ExpandString(nil, slip.cause, line, match))
		}
	}
	return ""
}
