package sheet

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// read describes a file's weekly limits, or its first error.
func read(text string) string {
	f, err := parse([]byte(text))
	if err != nil {
		return err.Error()
	} else if len(f.errors) > 0 {
		return f.errors.Error()
	}
	var rows []string
	for _, r := range f.rows {
		limit := "none"
		if weekly := r.update.Limits[limiter.Weekly]; weekly != nil {
			limit = fmt.Sprint(*weekly)
		}
		rows = append(rows, r.project+"="+limit)
	}
	return strings.Join(rows, " ")
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	const clean = "projectId,weeklyRateLimit\na,5000\nb,\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	for _, text := range []string{
		clean, "\ufeff" + clean, wide, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		"sep=;\nPROJECT_ID;Weekly limit\na;5000,00\n;\n\nb;None", "Limits, \"draft\n\nweekly,name,id\n\"5,000.00\",Zo\xeb,a\n,,b\n",
		"id , weekly\n a , 5\u00a0000 \nb\n",
	} {
		if got := read(text); got != "a=5000 b=none" {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestWhatCouldBeMisreadIsRefusedByLine(t *testing.T) {
	for text, want := range map[string]string{
		"Title\nid;weekly\n\na;5.000\n":      `Line 4: weeklyRateLimit "5.000" is ambiguous`,
		"id;weekly\na;5,000\n":               "ambiguous",
		"id,weekly,comment\na,5,500,\n":      "4 cells",
		"id,weekly\na,2.5\n":                 "not a whole number",
		"id,weekly\na,1E+06\n":               "not a whole number",
		"id,weekly\na,-1\n":                  "between 0 and",
		"id,weekly,yearly\na,50":             "ends in the middle",
		"id,weekly\n,1\n":                    "projectId is empty",
		"id,stop\na,maybe\n":                 "hard_stop or soft_stop",
		"id,weekly,comment\na,1,Zo\xeb\n":    "CSV UTF-8",
		"id,weekly,comment\na,1,\"x\nb,2,\n": "Line 2",
		"id,weekly,Weekly limit\n":           "two columns",
		"id,weekley\n":                       "no column holds",
		"PK\x03\x04":                         "no header",
	} {
		if got := read(text); !strings.Contains(got, want) {
			t.Errorf("%q: want %q in %q", text, want, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("id;weekly;comment\r\na;1 000;\"x\ny\"\n")
	f.Add("\ufefftitle\nprojectId,stop,daily\nb,soft,\"1,000.0\"")
	f.Fuzz(func(t *testing.T, text string) {
		file, _ := parse([]byte(text))
		seen := map[string]bool{"": true}
		for _, r := range file.rows {
			if err := r.update.Validate(); err != nil || seen[r.project] {
				t.Errorf("took the row of %q: %v", r.project, err)
			}
			seen[r.project] = true
		}
	})
}

func FuzzAnExportHoldsNoFormulaAndImportsUnchanged(f *testing.F) {
	for _, text := range []string{"=1+1", "+1", "-1", "@SUM(1)", "\t=1", " =1", "a;=1", "'=1", "''-", "a\r\n- b", `";"=1`, "plain"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if problem.CheckText("", text, 500) != nil {
			t.Skip()
		}
		h := quota.Holding{Project: &persist.Project{ID: "-a", Name: text}, Own: &persist.RateLimit{Stop: persist.SoftStop, Comment: &text}, Default: &persist.RateLimit{}}
		exported := write([]quota.Holding{h})
		for _, separator := range ",;\t" {
			reader := newReader(string(exported), separator)
			reader.LazyQuotes = true
			records, _ := reader.ReadAll()
			for _, record := range records {
				for _, cell := range record {
					if strings.IndexAny(strings.TrimLeft(cell, " \t\r\n"), "=+-@") == 0 {
						t.Errorf("split at %q, %q has the formula %q", separator, exported, cell)
					}
				}
			}
		}
		if file, err := parse(exported); err != nil || len(file.rows) != 1 || file.rows[0].project != h.ID || !same(file.rows[0].after(h), h.Own) {
			t.Errorf("%q came back as %+v, %v", exported, file, err)
		}
	})
}
