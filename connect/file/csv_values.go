package file

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/jszwec/csvutil"
)

var (
	// guardedFormula matches text that was given an apostrophe, so that a spreadsheet would not take it for a formula.
	guardedFormula = regexp.MustCompile(`^'+[=+\-@\t\r]`)

	// These match a number whose thousands are grouped, with a decimal point or a decimal comma.
	groupedWithPoint = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([,' \x{a0}\x{202f}]\d{3})+(\.\d*)?$`)
	groupedWithComma = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([.' \x{a0}\x{202f}]\d{3})+(,\d*)?$`)
	groupMarks       = []string{"'", "", " ", "", "\u00a0", "", "\u202f", ""}
	ungroupWithPoint = strings.NewReplacer(append([]string{",", ""}, groupMarks...)...)
	ungroupWithComma = strings.NewReplacer(append([]string{".", "", ",", "."}, groupMarks...)...)
)

// cellValues respells each cell as the struct decoder expects it.
type cellValues struct {
	options   *readOptions
	separator rune
	// problem is the first in the row, which the decoder's hook has no way to return.
	problem error
}

// normalize is a [csvutil.Decoder.Map]. Zero has the type of the field.
func (v *cellValues) normalize(cell, column string, zero any) string {
	value, err := v.respell(cell, zero)
	if err != nil && v.problem == nil {
		v.problem = cellError(column, cell, err)
	}
	return value
}

func (v *cellValues) respell(cell string, zero any) (string, error) {
	if strings.HasPrefix(cell, "'") && guardedFormula.MatchString(cell) {
		cell = cell[1:]
	}
	fieldType := reflect.TypeOf(zero)
	if fieldType.Kind() == reflect.String {
		return cell, nil
	}
	cell = strings.TrimSpace(cell)
	if _, isTime := zero.(time.Time); isTime {
		return v.time(cell)
	}
	if fieldType.Kind() < reflect.Int || fieldType.Kind() > reflect.Float64 || parsesItself(fieldType) {
		return cell, nil
	}
	number, err := v.number(strings.Replace(cell, "\u2212", "-", 1))
	// Tools that keep all numbers as floats write 12 as 12.0. But 12.000 may be twelve thousand.
	whole, fraction, _ := strings.Cut(number, ".")
	if fieldType.Kind() < reflect.Float32 && (fraction == "0" || fraction == "00") {
		return whole, err
	}
	return number, err
}

func parsesItself(t reflect.Type) bool {
	if t.PkgPath() == "" {
		return false
	}
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) || pointer.Implements(reflect.TypeFor[csvutil.Unmarshaler]())
}

func (v *cellValues) number(cell string) (string, error) {
	switch v.options.decimal {
	case '.':
		if groupedWithPoint.MatchString(cell) {
			return ungroupWithPoint.Replace(cell), nil
		}
	case ',':
		if strings.Contains(cell, ".") && !groupedWithComma.MatchString(cell) {
			return "", errors.New("it has a decimal point, but the source has file.Decimal(',')")
		}
		if groupedWithComma.MatchString(cell) {
			return ungroupWithComma.Replace(cell), nil
		}
		return strings.Replace(cell, ",", ".", 1), nil
	default:
		// Semicolons come from the countries that write a thousand as 1.000.
		if v.separator == ';' && strings.Contains(cell, ".") && groupedWithComma.MatchString(cell) {
			return "", errors.New("its point may mark decimals or thousands: say which with file.Decimal('.') or file.Decimal(',')")
		}
	}
	return cell, nil
}

func (v *cellValues) time(cell string) (string, error) {
	if cell == "" {
		return "", errEmptyCell
	}
	if v.options.timeLayout != "" {
		t, err := parseLocalTime(v.options.timeLayout, cell, v.options.timeZone)
		if err != nil {
			return "", err
		}
		return t.Format(time.RFC3339Nano), nil
	}
	cell = strings.Replace(cell, " ", "T", 1)
	for _, layout := range zonedLayouts {
		t, err := time.Parse(layout, cell)
		if err == nil {
			return t.Format(time.RFC3339Nano), nil
		}
	}
	return "", errors.New("a time must be written like 2025-01-31T09:30:00Z, unless file.TimeLayout gives its layout and its zone")
}

// zonedLayouts are RFC 3339, and the same with the shorter offsets that Java and PostgreSQL write.
var zonedLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

var errEmptyCell = errors.New("it needs a value: fill it in, or make the field a pointer")

// explain rewords the struct decoder's refusal of a cell.
func (v *cellValues) explain(cell string, err error) error {
	mismatch, isMismatch := errors.AsType[*csvutil.UnmarshalTypeError](err)
	switch {
	case !isMismatch:
		return err
	case strings.TrimSpace(cell) == "":
		return errEmptyCell
	case mismatch.Type.Kind() == reflect.Bool:
		return errors.New("it must be true, false, 1 or 0")
	case v.options.decimal == 0 && strings.ContainsAny(strings.TrimSpace(cell), ",' \u00a0\u202f"):
		return fmt.Errorf("it is no %v. For a decimal comma or grouped thousands, set file.Decimal(',') or file.Decimal('.')", mismatch.Type)
	}
	return fmt.Errorf("it is no %v: write it as a plain number, or change the field's type", mismatch.Type)
}

func cellError(column, cell string, cause error) error {
	return fmt.Errorf("column %q has %.100q: %w", column, cell, cause)
}
