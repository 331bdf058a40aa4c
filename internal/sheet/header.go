package sheet

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
)

// The columns, beside one for each period's limit. Name and type are for the reader, and an import passes over them.
const (
	idColumn      = "projectId"
	nameColumn    = "projectName"
	typeColumn    = "projectType"
	stopColumn    = "stopBehavior"
	commentColumn = "lastAdminComment"
)

// headings gives the column for the word of each heading that is known.
var headings = func() map[string]string {
	spellings := map[string][]string{
		idColumn: {"id"}, nameColumn: {"name"}, typeColumn: {"type"}, stopColumn: {"stop", "stopbehaviour"}, commentColumn: {"comment"},
	}
	for _, p := range limiter.Periods {
		spellings[quota.LimitField(p)] = []string{p.String(), p.String() + "limit"}
	}
	known := map[string]string{}
	for column, others := range spellings {
		for _, heading := range append(others, word(column)) {
			known[heading] = column
		}
	}
	return known
}()

const (
	// maxPreamble bounds the lines above the header, and maxHeader its bytes.
	maxPreamble = 100
	maxHeader   = 64 << 10
)

type header struct {
	line      int
	separator rune
	width     int
	// columns gives the position of each column that is read, and needed is one past the last of them.
	columns map[string]int
	needed  int
	ignored []string
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

// findHeader returns the first line that has a column for the id and another that is known, and the text after it.
func findHeader(text string) (h header, rest string, err error) {
	for number := 1; number <= maxPreamble && text != ""; number++ {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		for _, separator := range ",;\t|" {
			cells, _ := newReader(line[:min(len(line), maxHeader)], separator).Read()
			if len(cells) > 1 && slices.ContainsFunc(cells, func(cell string) bool { return headings[word(cell)] == idColumn }) {
				h = header{line: number, separator: separator, width: len(cells), columns: map[string]int{}}
				return h, text, h.read(cells)
			}
		}
	}
	return h, "", LineErrors{{1, "no header was found; the file must be CSV, with a projectId column and others such as weeklyRateLimit"}}
}

func (h *header) read(cells []string) error {
	for i, cell := range cells {
		column := headings[word(cell)]
		_, twice := h.columns[column]
		switch {
		case column == nameColumn || column == typeColumn || strings.TrimSpace(cell) == "":
		case column == "":
			h.ignored = append(h.ignored, strings.TrimSpace(cell))
		case twice:
			return LineErrors{{h.line, fmt.Sprintf("two columns stand for %s", column)}}
		default:
			h.columns[column], h.needed = i, i+1
		}
	}
	if len(h.columns) < 2 {
		return LineErrors{{h.line, "no column holds anything to set, such as weeklyRateLimit"}}
	}
	return nil
}
