package bench

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/testenv"
)

// BenchmarkAdmin times list pages and searches among 10,000 and 100,000 projects. Among the
// 100,000 it then changes a default and imports 10,000 rows beside runs, and one that fails open fails it.
func BenchmarkAdmin(b *testing.B) {
	ids, s := projectIDs(10*projects), newStores(b)
	weir := testenv.StartWeir(b, s.env())
	call := func(method, path string, body any) time.Duration {
		began := time.Now()
		if status := testenv.Call(b, method, weir.URL+path, testenv.AdminToken, body, new([]byte)); status >= 300 {
			b.Errorf("%s %s got %d", method, path, status)
		}
		return time.Since(began)
	}
	queries := []struct {
		name, query string
		target      float64
	}{{"first page", "page=1", 3}, {"page 400", "page=400", 3}, {"search", "search=son.777", 10}, {"search that all match", "search=example", 10}}
	var medians [2][]time.Duration
	for size, n := range []int{projects, 10 * projects} {
		directory := make([]map[string]any, n)
		for i, id := range ids[:n] {
			directory[i] = map[string]any{"id": id, "name": fmt.Sprintf("Person %d <person.%d@example.com>", i, i), "type": "personal"}
		}
		call(http.MethodPut, "/v1/directory", map[string]any{"projects": directory})
		testenv.Eventually(b, func() error {
			var waiting int
			if err := s.pool.QueryRow(b.Context(), `SELECT count(*) FROM weir_outbox`).Scan(&waiting); err != nil || waiting > 0 {
				return fmt.Errorf("%d projects are not pushed: %w", waiting, err)
			}
			return nil
		})
		for _, q := range queries {
			times := make([]time.Duration, 101)
			for i := range times {
				times[i] = call(http.MethodGet, "/ui-api/admin/projects?"+q.query, nil)
			}
			slices.Sort(times)
			medians[size] = append(medians[size], times[len(times)/2])
		}
	}
	fmt.Println()
	for i, q := range queries {
		fmt.Printf("%-44s %v for 10,000, %v for 100,000\n", q.name, medians[0][i].Round(time.Microsecond), medians[1][i].Round(time.Microsecond))
		atMost(q.name+", 100,000 ÷ 10,000", float64(medians[1][i])/float64(medians[0][i]), q.target)
	}

	load := admitting(b, "load", weir.URL, ids[:2*projects])
	driveEach(b, load, projects) // the other half are first seen during the changes
	underLoad := func(name, method, path string, body any) {
		took := make(chan time.Duration, 1)
		go func() {
			elapsed := call(method, "/ui-api/admin"+path, body)
			time.Sleep(2 * time.Second) // while the change reaches each record
			took <- elapsed
		}()
		rate := drive(b, load, 0, func(int, time.Duration) bool { return len(took) == 0 }).rate
		fmt.Printf("%-44s %v, beside %.0f counted runs a second\n", name, (<-took).Round(time.Millisecond), rate)
	}
	underLoad("import 10,000 rows", http.MethodPost, "/limits/import", "id,weekly\n"+strings.Join(ids[projects/2:projects*3/2], ",900000\n")+",900000\n")
	underLoad("change a default", http.MethodPut, "/defaults", `{"personal": {"weeklyRateLimit": 1000000}}`)
	fmt.Printf("%-44s %v\n", "export 100,000 rows", call(http.MethodGet, "/ui-api/admin/limits/export", nil).Round(time.Millisecond))
}
