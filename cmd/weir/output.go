package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/config"
	"github.com/weir-limiter/weir/internal/page"
)

// example formats the end of a command's help.
func example(lines ...string) string { return "Example:\n\n  " + strings.Join(lines, "\n  ") }

func (a *app) serviceURL() string { return a.env.URL("WEIR_URL", "http://"+config.DefaultListen) }

// call sends a request to the admin API. path follows /ui-api/admin.
func (a *app) call(method, path string, body any) ([]byte, error) {
	address, tokens := a.serviceURL(), a.env.Tokens("WEIR_ADMIN_TOKEN")
	if err := a.env.Err(); err != nil {
		return nil, err
	}
	return client.Client{URL: address, Token: tokens[0]}.Call(a.ctx, method, "/ui-api/admin"+path, body)
}

// output is the flag of a command that has an answer to show.
type output struct {
	JSON bool `help:"Print the answer as JSON, for scripts."`
}

// ask calls the admin API, and prints the answer as JSON or lets show describe it.
func ask[T any](a *app, o output, method, path string, body any, show func(answer T)) error {
	raw, err := a.call(method, path, body)
	if err != nil {
		return err
	}
	var answer T
	if len(raw) > 0 {
		if err := json.Unmarshal(raw, &answer); err != nil {
			return fmt.Errorf("WEIR_URL does not answer as Weir does: %w", err)
		}
	}
	if o.JSON {
		fmt.Fprintf(a.out, "%s\n", raw)
	} else {
		show(answer)
	}
	return nil
}

// paging is the flags of a command that lists.
type paging struct {
	Page     int `default:"1" help:"The page to show."`
	PageSize int `default:"100" help:"Rows on a page, up to 100."`
}

func (p paging) query() string { return fmt.Sprintf("page=%d&pageSize=%d", p.Page, p.PageSize) }

// noteMore says, apart from the table, that it has more pages.
func (a *app) noteMore(p page.Pagination) {
	if p.TotalPages > 1 {
		fmt.Fprintf(a.err, "Page %d of %d, %d in all. Choose another with --page.\n", p.Page, p.TotalPages, p.TotalItems)
	}
}

// table prints rows in aligned columns.
func table(w io.Writer, rows [][]string) {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = printable(row[i])
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // as with Fprintln, a closed pipe is no failure
}

func printable(text string) string { return client.Printable(text) }

// cell shows a value that may be unknown or unset.
func cell[T any](value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
