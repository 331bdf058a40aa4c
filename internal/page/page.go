// Package page is the paging that every list shares.
package page

// The bounds of Request.Size.
const (
	DefaultSize = 25
	MaxSize     = 100
)

// Request names one page. Number starts at 1.
type Request struct {
	Number int
	Size   int
}

// Offset is the number of items before the page.
func (r Request) Offset() int { return (r.Number - 1) * r.Size }

// List is one page of items, in the envelope that the API answers with.
type List[T any] struct {
	Data       []T        `json:"data"`
	Pagination Pagination `json:"pagination"`
}

// Pagination places a page in its list.
type Pagination struct {
	Page       int `json:"page"`
	PageSize   int `json:"pageSize"`
	TotalItems int `json:"totalItems"`
	TotalPages int `json:"totalPages"`
}

// Of wraps the items of page r of a list that holds total items.
func Of[T any](r Request, items []T, total int) List[T] {
	if items == nil {
		items = []T{}
	}
	return List[T]{items, Pagination{r.Number, r.Size, total, (total + r.Size - 1) / r.Size}}
}

// Cut returns page r of a list that is held whole in memory.
func Cut[T any](r Request, all []T) List[T] {
	start := min(r.Offset(), len(all))
	return Of(r, all[start:min(start+r.Size, len(all))], len(all))
}
