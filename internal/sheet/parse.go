// Package sheet moves projects' limits to and from CSV, as spreadsheets read and save it.
package sheet

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

const (
	maxRows = 200_000
	// maxErrors is how many bad lines are named before the rest of a file is passed over.
	maxErrors = 100
	// maxCells bounds a file's separators, each of which takes memory to read.
	maxCells = 50 * maxRows
)

// LineError is what is wrong with one line of a file.
type LineError struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// LineErrors refuses a file. It is in the order of the lines.
type LineErrors []LineError

func (e LineErrors) Error() string {
	message := fmt.Sprintf("Nothing was imported. Line %d: %s", e[0].Line, e[0].Message)
	if len(e) > 1 {
		message += fmt.Sprintf(" (and %d more)", len(e)-1)
	}
	return message
}

// row is one project's line. Its Update leaves out what the file has no column for.
type row struct {
	line    int
	project string
	update  quota.Update
	// filled is set if a limit's cell or the stop behaviour's holds anything.
	filled bool
	// blank lists the periods whose cell is empty.
	blank []limiter.Period
}

type file struct {
	rows    []row
	ignored []string
	errors  LineErrors
}

// parse returns the rows that are good and the errors of the others. It fails if it cannot find rows at all.
func parse(raw []byte) (f file, err error) {
	raw, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), raw) // bytes that are not text are refused where they matter
	text := string(raw)
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	h, text, err := findHeader(text)
	if err != nil {
		return f, err
	} else if strings.Count(text, string(h.separator)) > maxCells {
		return f, problem.New(problem.KindTooLarge, "The file must have at most %d cells", maxCells)
	}
	f.ignored = h.ignored
	reader, seen := newReader(text, h.separator), map[string]int{}
	reader.ReuseRecord = true
	for len(f.errors) < maxErrors {
		cells, err := reader.Read()
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			f.errors = append(f.errors, LineError{h.line + broken.StartLine, broken.Err.Error()})
			continue
		} else if errors.Is(err, io.EOF) {
			break
		} else if !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" }) {
			continue
		} else if len(f.rows) == maxRows {
			return f, problem.New(problem.KindTooLarge, "The file must have at most %d rows", maxRows)
		}
		line, _ := reader.FieldPos(0)
		r, err := h.row(cells)
		switch r.line = h.line + line; {
		case len(cells) > h.width:
			err = fmt.Errorf("it has %d cells and the header %d; a cell that holds %q needs quotes around it", len(cells), h.width, h.separator)
		case len(cells) < h.needed && int(reader.InputOffset()) == len(text) && !strings.HasSuffix(text, "\n"):
			err = errors.New("the file ends in the middle of this row")
		case err == nil && seen[r.project] > 0:
			err = fmt.Errorf("project %q is also on line %d", r.project, seen[r.project])
		}
		if err != nil {
			f.errors = append(f.errors, LineError{r.line, err.Error()})
		} else {
			f.rows, seen[r.project] = append(f.rows, r), r.line
		}
	}
	return f, nil
}

var stops = map[string]persist.Stop{"hard": persist.HardStop, "hardstop": persist.HardStop, "soft": persist.SoftStop, "softstop": persist.SoftStop}

func (h *header) row(cells []string) (r row, err error) {
	cell := func(column string) (text string, present bool) {
		i, present := h.columns[column]
		if present && i < len(cells) {
			text = strings.TrimSpace(unescape(cells[i]))
		}
		return text, present
	}
	if r.project, _ = cell(idColumn); r.project == "" {
		return r, problem.Invalid(idColumn, "is empty")
	}
	r.update.Limits = map[limiter.Period]*int64{}
	for _, p := range limiter.Periods {
		if text, present := cell(quota.LimitField(p)); text != "" {
			if r.update.Limits[p], err = parseLimit(text); err != nil {
				return r, problem.Invalid(quota.LimitField(p), "%v", err)
			}
			r.filled = true
		} else if present {
			r.update.Limits[p], r.blank = nil, append(r.blank, p)
		}
	}
	if text, _ := cell(stopColumn); text != "" {
		r.update.Stop, r.filled = new(stops[word(text)]), true
	}
	comment, present := cell(commentColumn)
	if r.update.KeepComment = !present; !utf8.ValidString(comment) {
		return r, problem.Invalid(commentColumn, `is not UTF-8; save the file as "CSV UTF-8"`)
	} else if comment != "" {
		r.update.Comment = &comment
	}
	return r, cmp.Or(problem.CheckText(idColumn, r.project, limiter.MaxProjectLength), r.update.Validate())
}
