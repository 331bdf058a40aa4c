package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir-limiter/weir/internal/audit"
	"github.com/weir-limiter/weir/internal/page"
)

type auditCommand struct {
	output
	paging
	Target string `help:"Only changes to this, such as a project's id, defaults or enforcement."`
	Actor  string `help:"Only changes by this email, or by \"admin token\"."`
	Action string `help:"Only this action, such as rate-limit.update."`
}

func (auditCommand) Help() string { return example("weir audit --target pKQ8pX7cQFdB") }

func (c auditCommand) Run(a *app) error {
	path := "/audit?" + c.query() + "&" + url.Values{"target": {c.Target}, "actor": {c.Actor}, "action": {c.Action}}.Encode()
	return ask(a, c.output, http.MethodGet, path, nil, func(list page.List[audit.Entry]) {
		rows := [][]string{{"AT", "ACTOR", "ACTION", "TARGET", "CHANGE"}}
		for _, e := range list.Data {
			var before, after any
			_, _ = json.Unmarshal(e.Before, &before), json.Unmarshal(e.After, &after) // they came out of JSON
			rows = append(rows, []string{e.At.UTC().Format(time.RFC3339), e.Actor, e.Action, e.Target, strings.Join(differences("", before, after), ", ")})
		}
		table(a.out, rows)
		a.noteMore(list.Pagination)
	})
}

// differences describes each value that differs between two pieces of JSON, after the names that lead to it.
func differences(name string, before, after any) (found []string) {
	was, wasObject := before.(map[string]any)
	is, isObject := after.(map[string]any)
	if !wasObject && !isObject {
		was, _ := json.Marshal(before)
		is, _ := json.Marshal(after)
		if !slices.Equal(was, is) {
			found = append(found, fmt.Sprintf("%s%s → %s", name, was, is))
		}
		return found
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))))) {
		found = append(found, differences(name+key+" ", was[key], is[key])...)
	}
	return found
}
