package sheet

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// A spreadsheet may start a cell at any of these separators, depending on its locale, and runs a cell that opens with one of these signs.
const cellStart, formula = `(^|[;\t\r\n])`, `(['" ]*[-=+@＝＋－＠])`

var unescaped, escaped = regexp.MustCompile(cellStart + formula), regexp.MustCompile(cellStart + `'` + formula)

// escape puts an apostrophe before whatever a spreadsheet could run, and unescape takes just that away.
func escape(text string) string {
	if !strings.ContainsAny(text, "-=+@＝＋－＠") {
		return text
	}
	return unescaped.ReplaceAllString(text, "$1'$2")
}

func unescape(text string) string {
	if !strings.Contains(text, "'") {
		return text
	}
	return escaped.ReplaceAllString(text, "$1$2")
}

// word returns the letters and digits of text, in lower case.
func word(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

var (
	// ambiguous is thousands in some countries, and a fraction in others.
	ambiguous = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	// whole has the forms of a whole number: plain or in groups of three, with or without decimals that are zero.
	whole = regexp.MustCompile(`^(?:(\d+)(?:[.,]0+)?|([1-9]\d{0,2}(?:[\pZ'’]\d{3})+)(?:[.,]0+)?|([1-9]\d{0,2}(?:,\d{3})+)(?:\.0+)?|([1-9]\d{0,2}(?:\.\d{3})+)(?:,0+)?)$`)
)

// parseLimit reads a cell that is not empty. Nil is no limit. An error reads on from the column's name.
func parseLimit(cell string) (*int64, error) {
	if n, err := strconv.ParseInt(cell, 10, 64); err == nil {
		return &n, nil
	}
	if strings.EqualFold(cell, "none") || strings.EqualFold(cell, "unlimited") {
		return nil, nil
	}
	if ambiguous.MatchString(cell) {
		return nil, fmt.Errorf("%q is ambiguous, since %q marks thousands in some countries and decimals in others; write %s if you mean that",
			cell, cell[len(cell)-4:len(cell)-3], word(cell))
	}
	if forms := whole.FindStringSubmatch(cell); forms != nil {
		if n, err := strconv.ParseInt(word(strings.Join(forms[1:], "")), 10, 64); err == nil {
			return &n, nil
		}
	}
	return nil, fmt.Errorf("%.40q is not a whole number of runs in plain digits, such as 5000", cell)
}
