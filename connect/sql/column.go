package sql

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A column is what the catalogue says of one. Every database rounds or cuts some values without an error, so a value is
// compared with its column before it is sent.
type column struct {
	name, declared string
	notNull        bool
	holds          holding
	// size is the number of digits after the point for decimals and times, and of characters for texts, where 0 is no limit.
	size int
}

// A holding is a family of column types that lose the same things.
type holding int

const (
	// anything is every type that either keeps a value or refuses it.
	anything holding = iota
	// decimals includes the integers, which have no digits after the point.
	decimals
	singles
	doubles
	// integersOrDoubles is SQLite's way with whatever looks like a number.
	integersOrDoubles
	dates
	times
	intervals
	texts
	binary
)

const microsecondDigits = 6

var typeSyntax = regexp.MustCompile(`^([a-z ]*[a-z])(?:\((\d+)(?:,(-?\d+))?\))?`)

// parseColumn reads a type as PostgreSQL or MySQL prints it, such as "numeric(10,2)" or "int(11) unsigned".
func parseColumn(name, declared string, notNull bool) column {
	c := column{name: name, declared: declared, notNull: notNull}
	parts := typeSyntax.FindStringSubmatch(declared)
	if parts == nil || strings.HasSuffix(declared, "[]") {
		return c
	}
	family, _, _ := strings.Cut(parts[1], " ")
	length, _ := strconv.Atoi(parts[2])
	scale, _ := strconv.Atoi(parts[3])
	switch family {
	case "tinyint", "smallint", "mediumint", "int", "integer", "bigint":
		c.holds = decimals
	case "numeric", "decimal":
		if length > 0 {
			c.holds, c.size = decimals, scale
		}
	case "real", "float":
		c.holds = singles
	case "double":
		c.holds = doubles
	case "date":
		c.holds = dates
	case "timestamp", "datetime":
		c.holds, c.size = times, length
	case "interval":
		c.holds = intervals
	case "character", "char", "varchar":
		c.holds, c.size = texts, length
	case "bytea", "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		c.holds = binary
	}
	if (c.holds == singles || c.holds == doubles) && parts[3] != "" { // MySQL's FLOAT(7,2)
		c.holds, c.size = decimals, scale
	}
	return c
}

// fit returns a plain value as the column should get it, with a time as text. It fails if the column would keep less.
func (c column) fit(value any, timeLayout string) (any, error) {
	switch v := value.(type) {
	case time.Time:
		return c.fitTime(v, timeLayout)
	case time.Duration:
		if c.holds == intervals {
			return fmt.Sprint(v.Microseconds(), " microseconds"), nil
		}
		value = int64(v)
	case bool:
		if c.holds != decimals {
			return v, nil
		}
		if v {
			return int64(1), nil
		}
		return int64(0), nil
	case []byte:
		return v, nil
	}
	switch c.holds {
	case decimals:
		return c.fitDecimal(value)
	case singles, doubles, integersOrDoubles:
		if !c.keepsAsFloat(value) {
			return nil, c.wouldRound(value)
		}
	case texts:
		if c.size > 0 && utf8.RuneCountInString(asText(value)) > c.size {
			return nil, fmt.Errorf("%.40q is too long for %s", asText(value), c.declared)
		}
	default:
	}
	return value, nil
}

func (c column) wouldRound(value any) error {
	return fmt.Errorf("%s would round %.60v: round it in the program, or give the column a type that holds it", c.declared, fmt.Sprint(value))
}

func (c column) fitTime(t time.Time, layout string) (any, error) {
	if year := t.UTC().Year(); year < 1 || year > 9999 {
		return nil, fmt.Errorf("the year %d is outside 1 to 9999", year)
	}
	switch c.holds {
	case dates:
		// A day's start is midnight in its own zone, which in UTC may be on the day before.
		for _, zoned := range []time.Time{t, t.UTC()} {
			if zoned.Format("15:04:05.999999999") == "00:00:00" {
				return zoned.Format(time.DateOnly), nil
			}
		}
		return nil, c.wouldRound(t)
	case times:
		microseconds := t.Nanosecond() / 1000
		if microseconds%int(math.Pow10(max(microsecondDigits-c.size, 0))) != 0 {
			return nil, c.wouldRound(t)
		}
	default:
	}
	return t.UTC().Format(layout), nil
}

// fitDecimal takes a float's digits after the 15th for noise, so that 0.1 + 0.2 fits where 0.3 does.
func (c column) fitDecimal(value any) (any, error) {
	if _, isInteger := value.(int64); isInteger && c.size >= 0 {
		return value, nil
	}
	candidates := []string{asText(value)}
	if number, isFloat := value.(float64); isFloat {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(number, 'g', 15, 64), 64)
		candidates = append(candidates, asText(rounded))
	}
	for _, text := range candidates {
		exact, isNumber := parseNumber(text)
		if !isNumber {
			return value, nil // the database refuses it, unless it is a word such as NaN that it knows
		}
		shift, _ := new(big.Rat).SetString("1e" + strconv.Itoa(c.size))
		if exact.Mul(exact, shift).IsInt() {
			return text, nil
		}
	}
	return nil, c.wouldRound(value)
}

// keepsAsFloat reports whether a number is the same when it has been stored as a float, and printed.
func (c column) keepsAsFloat(value any) bool {
	switch v := value.(type) {
	case float64:
		return c.holds != singles || math.IsNaN(v) || v == shortestFloat32(v) || v == float64(float32(v))
	case int64:
		if c.holds == integersOrDoubles {
			return true
		}
	}
	exact, isNumber := parseNumber(asText(value))
	if !isNumber {
		return true
	}
	if c.holds == integersOrDoubles && exact.IsInt() {
		return exact.Num().IsInt64()
	}
	stored, _ := exact.Float64()
	if c.holds == singles {
		stored = shortestFloat32(stored)
	}
	printed, isNumber := parseNumber(asText(stored))
	return isNumber && printed.Cmp(exact) == 0
}

// numberSyntax limits the exponent, whose cost would otherwise be unbounded.
var numberSyntax = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?$`)

func parseNumber(text string) (*big.Rat, bool) {
	text = strings.TrimSpace(text)
	if !numberSyntax.MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}
