package bench

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/weir-limiter/weir/internal/testenv"
)

// BenchmarkScale times first sight, flush and rehydration for 10,000 and 100,000
// projects. Runs are decided all the while, and one that fails open fails it.
func BenchmarkScale(b *testing.B) {
	names := []string{"first sight", "weir flush", "weir rehydrate --force"}
	var took [2][3]time.Duration
	for size, n := range []int{projects, 10 * projects} {
		ids, s := projectIDs(n), newStores(b)
		env := s.env()
		env["WEIR_FLUSH_INTERVAL"] = "1h" // the command does the flushing
		weir := testenv.StartWeir(b, env)
		s.limit(ids)
		load := admitting(b, "first sight", weir.URL, ids)
		took[size][0] = driveEach(b, load, n).elapsed
		load.callers = 1
		took[size][1] = timeCommand(b, s, load.caller(), "flush")
		took[size][2] = timeCommand(b, s, load.caller(), "rehydrate", "--force")
		weir.Kill()
	}
	fmt.Println()
	for i, name := range names {
		fmt.Printf("%-44s %v for 10,000, %v for 100,000\n", name, took[0][i].Round(time.Millisecond), took[1][i].Round(time.Millisecond))
		atMost(name+", 100,000 ÷ 10,000", float64(took[1][i])/float64(took[0][i]), 12)
	}
}

// timeCommand runs weir with args, and meanwhile decides about 500 runs a second.
func timeCommand(b *testing.B, s *stores, decide operation, args ...string) time.Duration {
	cmd := exec.Command(testenv.Binary(b), args...)
	for name, value := range s.env() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	took, began := make(chan time.Duration, 1), time.Now()
	go func() {
		if output, err := cmd.CombinedOutput(); err != nil {
			b.Errorf("weir %v: %v\n%s", args, err, output)
		}
		took <- time.Since(began)
	}()
	for i := 0; ; i++ {
		select {
		case elapsed := <-took:
			return elapsed
		case <-time.After(2 * time.Millisecond):
			must(b, decide(i*7919))
		}
	}
}

// BenchmarkMemory keeps 100,000 named projects busy for three flush intervals.
func BenchmarkMemory(b *testing.B) {
	ids, s := projectIDs(10*projects), newStores(b)
	inRedis := func() float64 {
		return figure(b, `used_memory:(\d+)`, s.redis.Client.Info(context.Background(), "memory").Val())
	}
	empty := inRedis()
	s.limit(ids)
	weir := testenv.StartWeir(b, s.env())
	directory := make([]map[string]any, len(ids))
	for i, id := range ids {
		directory[i] = map[string]any{"id": id, "name": fmt.Sprintf("Person %d <person.%d@example.com>", i, i), "type": "personal", "workflowCount": 4}
	}
	if status := testenv.Call(b, http.MethodPut, weir.URL+"/v1/directory", testenv.HookToken, map[string]any{"projects": directory}, nil); status != 204 {
		b.Fatalf("the directory got %d", status)
	}
	var redisPeak, resident, rate float64
	for range 15 {
		rate += drive(b, admitting(b, "load", weir.URL, ids), 0, func(_ int, elapsed time.Duration) bool { return elapsed < time.Second }).rate / 15
		ids = append(ids[len(ids)/4:], ids[:len(ids)/4]...) // so that the next second starts elsewhere
		var metrics []byte
		testenv.Call(b, http.MethodGet, weir.URL+"/metrics", "", nil, &metrics)
		redisPeak, resident = max(redisPeak, inRedis()), max(resident, figure(b, `\nprocess_resident_memory_bytes (\S+)`, string(metrics)))
	}
	fmt.Printf("\n%-44s %9.0f/s\n", "POST /v1/admit, 100,000 projects", rate)
	atMost("bytes a project in Redis", (redisPeak-empty)/float64(len(ids)), 400)
	atMost("MB resident", resident/1e6, 200)
}

func figure(b *testing.B, pattern, text string) float64 {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		b.Fatalf("nothing matches %q", pattern)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	must(b, err)
	return value
}
