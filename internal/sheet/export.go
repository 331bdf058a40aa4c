package sheet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"strconv"

	"github.com/weir-limiter/weir/internal/quota"
	"github.com/weir-limiter/weir/limiter"
	"github.com/weir-limiter/weir/persist"
)

// Export returns a row for every listed project. One that follows its default has empty cells.
func Export(ctx context.Context, quotas *quota.Admin) ([]byte, error) {
	holdings, err := quotas.Holdings(ctx)
	if err != nil {
		return nil, err
	}
	return write(holdings), nil
}

func write(holdings []quota.Holding) []byte {
	file := bytes.NewBufferString("\ufeff") // without it, Excel does not read UTF-8
	writer := csv.NewWriter(file)
	cells := []string{idColumn, nameColumn, typeColumn}
	for _, p := range limiter.Periods {
		cells = append(cells, quota.LimitField(p))
	}
	_ = writer.Write(append(cells, stopColumn, commentColumn)) // a buffer cannot fail
	for _, h := range holdings {
		own := cmp.Or(h.Own, &persist.RateLimit{})
		cells = append(cells[:0], escape(h.ID), escape(h.Name), h.Type)
		for _, p := range limiter.Periods {
			text := ""
			if limit, ok := own.Limits[p]; ok {
				text = strconv.FormatInt(limit, 10)
			} else if _, lifted := h.Default.Limits[p]; lifted && h.Own != nil {
				text = "none"
			}
			cells = append(cells, text)
		}
		_ = writer.Write(append(cells, string(own.Stop), escape(commentOf(own))))
	}
	writer.Flush()
	return file.Bytes()
}

func commentOf(limits *persist.RateLimit) string { return *cmp.Or(limits.Comment, new("")) }
