package bulk

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir-limiter/weir/internal/event"
	"github.com/weir-limiter/weir/internal/problem"
)

const (
	maxLine       = 1 << 20
	maxPartitions = 100_000
	closing       = "]}"
)

// partition is the body of one event.
type partition struct {
	number, records int
	body            []byte
}

// cutter cuts JSON Lines into partitions, and holds one of them at a time.
type cutter struct {
	batch event.ID
	// A partition ends at size records, or sooner if another would take it past maxBytes.
	size, maxBytes int
	// record is told of each record, and emit of each partition, whose body it may keep.
	record func([]byte)
	emit   func(partition) error

	open    partition
	records int
}

func (c *cutter) cut(r io.Reader) error {
	// Without this, a line that a failed read has cut short would be blamed for its syntax.
	source := &failing{Reader: r}
	lines := bufio.NewScanner(source)
	lines.Buffer(make([]byte, 64<<10), maxLine+len("\r\n"))
	number := 0
	for lines.Scan() && source.err == nil {
		line := lines.Bytes()
		if number++; number == 1 {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		if err := c.add(number, bytes.Trim(line, " \t\r")); err != nil {
			return err
		}
	}
	switch {
	case source.err != nil:
		return errors.Join(problem.New(problem.KindInvalid, "The body did not arrive whole; send the batch again"), source.err)
	case lines.Err() != nil:
		return problem.New(problem.KindTooLarge, "Line %d is longer than the limit of %d bytes", number+1, maxLine)
	case c.records == 0:
		return problem.New(problem.KindInvalid, "The body has no records; send one JSON value on each line")
	}
	return c.close()
}

func (c *cutter) add(number int, line []byte) error {
	if len(line) == 0 {
		return nil
	}
	if !jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true)) {
		return problem.New(problem.KindInvalid, "Line %d is not one JSON value, in UTF-8", number)
	}
	fits := func() bool { return len(c.open.body)+len(",")+len(line)+len(closing) <= c.maxBytes }
	if c.open.records == c.size || c.open.records > 0 && !fits() {
		if err := c.close(); err != nil {
			return err
		}
	}
	if c.open.records == 0 {
		c.open.body = fmt.Appendf(nil, `{"batchId":"%s","partition":%d,"offset":%d,"records":[`, c.batch, c.open.number, c.records)
	}
	switch {
	case !fits():
		return problem.New(problem.KindTooLarge, "Line %d does not fit the source's maxBytes of %d", number, c.maxBytes)
	case c.open.number == maxPartitions:
		return problem.New(problem.KindTooLarge, "The batch has more than %d partitions; raise partitionSize, or split it", maxPartitions)
	case c.open.records > 0:
		c.open.body = append(c.open.body, ',')
	}
	c.open.body = append(c.open.body, line...)
	c.open.records++
	c.records++
	c.record(line)
	return nil
}

func (c *cutter) close() error {
	full := c.open
	full.body, c.open = append(full.body, closing...), partition{number: full.number + 1}
	return c.emit(full)
}

// failing remembers why a reader failed.
type failing struct {
	io.Reader
	err error
}

func (f *failing) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		f.err = err
	}
	return n, err
}
