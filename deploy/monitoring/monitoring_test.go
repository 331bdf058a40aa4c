// These tests cover every NAME.rules.yml here, with its NAME.test.yml, and every panel of the dashboard.
package monitoring

import (
	"encoding/json"
	"image"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir-limiter/weir/internal/testenv"
)

const root, runbook = "../..", "../../docs/runbook.md"

func TestMain(m *testing.M) { testenv.Main(m) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func ruleFiles(t *testing.T) []string {
	files, _ := filepath.Glob("*.rules.yml")
	if len(files) == 0 {
		t.Fatal("there are no rule files")
	}
	return files
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command(testenv.Need(t, "promtool"), args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, output)
	}
}

func TestEveryAlertIsValidTestedAndInTheRunbook(t *testing.T) {
	for _, rules := range ruleFiles(t) {
		tests := strings.Replace(rules, ".rules.", ".test.", 1)
		promtool(t, "check", "rules", rules)
		promtool(t, "test", "rules", tests)
		for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, rules), -1) {
			for path, want := range map[string]string{tests: "alertname: " + alert[1], runbook: "`" + alert[1] + "`"} {
				if !strings.Contains(read(t, path), want) {
					t.Errorf("%s lacks %s", path, want)
				}
			}
		}
	}
}

func TestEveryMetricNamedIsInTheSource(t *testing.T) {
	defined := map[string]bool{}
	definition := regexp.MustCompile(`(?:Name: +|NewDesc\(\s*)"(weir_\w+)"`)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			for _, found := range definition.FindAllStringSubmatch(read(t, path), -1) {
				defined[found[1]] = true
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(read(t, runbook), "\n## Metrics\n")
	table, _, _ = strings.Cut(table, "\n## ")
	texts := map[string]string{runbook: table}
	for _, path := range append(ruleFiles(t), "dashboard.json") {
		texts[path] = read(t, path)
	}
	for path, text := range texts {
		names := regexp.MustCompile(`\b(weir_\w+?)(?:_bucket|_sum|_count)?\b`).FindAllStringSubmatch(text, -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", path)
		}
		for _, name := range names {
			if !defined[name[0]] && !defined[name[1]] {
				t.Errorf("%s names %s, which Weir does not export", path, name[0])
			}
		}
	}
}

func TestPanelsHaveValidQueriesAndRoomOfTheirOwn(t *testing.T) {
	var dashboard struct {
		Panels []struct {
			ID      int
			Title   string
			GridPos struct{ X, Y, W, H int }
			Targets []struct{ Expr string }
		}
	}
	if err := json.Unmarshal([]byte(read(t, "dashboard.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	variables := strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h")
	rules, taken := "groups:\n- name: panels\n  rules:\n", map[int]image.Rectangle{}
	for _, panel := range dashboard.Panels {
		at := panel.GridPos
		area := image.Rect(at.X, at.Y, at.X+at.W, at.Y+at.H)
		for id, other := range taken {
			if id == panel.ID || other.Overlaps(area) {
				t.Errorf("%q has the id or the place of panel %d", panel.Title, id)
			}
		}
		taken[panel.ID] = area
		for _, target := range panel.Targets {
			rules += "  - record: query\n    expr: >-\n      " + variables.Replace(target.Expr) + "\n"
		}
	}
	path := filepath.Join(t.TempDir(), "panels.yml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "check", "rules", "--lint=none", path)
}
