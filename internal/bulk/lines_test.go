package bulk

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weir-limiter/weir/internal/problem"
)

func FuzzPartitionsHoldEveryRecordInOrder(f *testing.F) {
	for _, seed := range []string{"1\n2\n3", "\ufeff{\"a\": 1}\r\n\r\n  [2]\r\n", "1 2", "{", "\"\xff\"", "", strings.Repeat(`"0123456789012345678901234567890123456789"`+"\n", 9)} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		var got, want []string
		c := &cutter{size: int(size) + 1, maxBytes: 200, record: func([]byte) {}}
		c.emit = func(p partition) error {
			var body struct {
				Offset  int
				Records []json.RawMessage
			}
			if err := json.Unmarshal(p.body, &body); err != nil || body.Offset != len(got) || len(body.Records) != p.records || p.records > c.size || len(p.body) > c.maxBytes {
				t.Fatalf("a partition of %d records after %d is %s: %v", p.records, len(got), p.body, err)
			}
			for _, record := range body.Records {
				got = append(got, string(record))
			}
			return nil
		}
		if err := c.cut(strings.NewReader(text)); err != nil {
			if _, ok := errors.AsType[*problem.Error](err); !ok {
				t.Fatalf("want a refusal that names its cause, got %v", err)
			}
			return
		}
		for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
			if line = strings.TrimSpace(line); line != "" {
				want = append(want, line)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("want %q, got %q", want, got)
		}
	})
}

func TestAStreamThatBreaksOffIsRefused(t *testing.T) {
	c := &cutter{size: 10, maxBytes: 1000, record: func([]byte) {}, emit: func(partition) error { return nil }}
	err := c.cut(io.MultiReader(strings.NewReader("1\n12"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("want the failure of the read, got %v", err)
	}
}

func TestMemoryDoesNotGrowWithTheStream(t *testing.T) {
	chunk := bytes.Repeat([]byte(`"`+strings.Repeat("x", 1021)+"\"\n"), 1024)
	var chunks []io.Reader
	for range 64 {
		chunks = append(chunks, bytes.NewReader(chunk))
	}
	var stats runtime.MemStats
	c := &cutter{size: 1024, maxBytes: 16 << 20, record: func([]byte) {}, emit: func(p partition) error {
		runtime.GC()
		if runtime.ReadMemStats(&stats); stats.HeapAlloc > 16<<20 {
			t.Fatalf("%d MiB are in use at partition %d", stats.HeapAlloc>>20, p.number)
		}
		return nil
	}}
	if err := c.cut(io.MultiReader(chunks...)); err != nil || c.records != 64<<10 {
		t.Errorf("want every record, got %d and %v", c.records, err)
	}
}
