package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/weir-limiter/weir/internal/client"
	"github.com/weir-limiter/weir/internal/inbox"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/scheme"
	"github.com/weir-limiter/weir/internal/source"
)

type sourcesCommand struct {
	List   sourcesListCommand   `cmd:"" default:"withargs" help:"List the sources."`
	Set    sourcesSetCommand    `cmd:"" help:"Create or change a source."`
	Show   sourcesShowCommand   `cmd:"" help:"Print a source's settings and status as JSON."`
	Delete sourcesDeleteCommand `cmd:"" help:"Delete a source that has no open events."`
}

func (sourcesCommand) Help() string { return sourcesSetCommand{}.Help() }

type sourcesListCommand struct {
	output
	paging
	Tenant string `help:"Only this tenant's."`
}

func (sourcesListCommand) Help() string { return example("weir sources --tenant acme") }

func (c sourcesListCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodGet, "/sources?"+c.query()+"&tenantId="+url.QueryEscape(c.Tenant), nil, func(list page.List[inbox.Source]) {
		if list.Pagination.TotalItems == 0 {
			fmt.Fprintln(a.out, "No sources. Create one with `weir sources set`.")
			return
		}
		rows := [][]string{{"NAME", "SCHEME", "TENANT", "CLASS", "STATE", "TARGET"}}
		for _, s := range list.Data {
			rows = append(rows, []string{s.Name, s.Scheme, s.TenantID, s.Class, s.Status.State, s.Target.URL})
		}
		table(a.out, rows)
		for _, s := range list.Data {
			if s.Status.Advice != "" {
				fmt.Fprintf(a.err, "%s: %s\n", s.Name, s.Status.Advice)
			}
		}
		a.noteMore(list.Pagination)
	})
}

type sourcesSetCommand struct {
	output
	Name         string   `arg:"" help:"The last part of its URL, /in/NAME."`
	File         string   `placeholder:"FILE" help:"All of its settings as JSON, in place of those it has; - is standard input."`
	Scheme       string   `help:"How its sender signs: stripe, shopify, github, slack, standard, highlevel, retell, twilio, hmac or token."`
	SecretFile   []string `placeholder:"FILE" sep:"none" help:"A file that holds a secret; - is standard input. Repeat it during a rotation."`
	Tenant       string   `help:"Whose events they are."`
	Target       string   `placeholder:"URL" help:"The workflow's production webhook URL."`
	Class        string   `help:"live, event, scheduled or bulk."`
	Project      string   `help:"The n8n project whose quota its events wait for."`
	Provider     string   `help:"The provider whose budget its events wait for."`
	ProviderCost *int     `placeholder:"N" help:"What each delivery takes from that budget."`
	OrderBy      string   `placeholder:"PATH" help:"Events with the same value at this JSON path go one at a time."`
	Types        []string `placeholder:"TYPE" help:"Keep only these event types."`
	Idempotent   *bool    `negatable:"" help:"The workflow is safe to run twice, so failed and unknown events are retried."`
}

func (sourcesSetCommand) Help() string {
	return "A new source needs a scheme, a secret, a tenant and a target. What you leave out stays as it is.\n\n" +
		example("weir sources set stripe --scheme stripe --secret-file whsec.txt --tenant acme --target http://localhost:5678/webhook/orders")
}

func (c sourcesSetCommand) Run(a *app) error {
	spec, err := c.base(a)
	if err != nil {
		return err
	}
	spec.Scheme, spec.TenantID = cmp.Or(c.Scheme, spec.Scheme), cmp.Or(c.Tenant, spec.TenantID)
	spec.Target.URL, spec.Class = cmp.Or(c.Target, spec.Target.URL), cmp.Or(c.Class, spec.Class)
	spec.Target.Idempotent = *cmp.Or(c.Idempotent, &spec.Target.Idempotent)
	if c.Project != "" {
		spec.ProjectID = &c.Project
	}
	if c.Provider != "" {
		spec.Provider = &c.Provider
	}
	spec.ProviderCost = cmp.Or(c.ProviderCost, spec.ProviderCost)
	if c.OrderBy != "" {
		spec.OrderBy = &scheme.Selector{Path: c.OrderBy}
	}
	if c.Types != nil {
		spec.EventTypes = c.Types
	}
	if c.SecretFile != nil {
		spec.Secrets = nil
	}
	for _, path := range c.SecretFile {
		secret, err := readText(path)
		if err != nil {
			return err
		}
		spec.Secrets = append(spec.Secrets, secret)
	}
	return ask(a, c.output, http.MethodPut, client.Path("sources", c.Name), spec, func(s inbox.Source) {
		fmt.Fprintf(a.out, "Give the sender %s\nIts events go to %s\n", s.URL, printable(s.Target.URL))
	})
}

// base returns the settings that the flags change: the file's, or else those of the source if it exists.
func (c sourcesSetCommand) base(a *app) (spec source.Spec, err error) {
	if c.File != "" {
		text, err := readText(c.File)
		if err == nil {
			if spec, err = parseSource(text); err != nil {
				err = fmt.Errorf("%s does not hold a source as JSON: %w", c.File, err)
			}
		}
		return spec, err
	}
	raw, err := a.call(http.MethodGet, client.Path("sources", c.Name), nil)
	if refusal, ok := errors.AsType[*client.Refusal](err); ok && refusal.Status == http.StatusNotFound {
		if c.Scheme == "" {
			return spec, fmt.Errorf("there is no source named %q; a new one needs --scheme, --secret-file, --tenant and --target", c.Name)
		}
		return spec, nil
	} else if err == nil {
		err = json.Unmarshal(raw, &spec)
	}
	return spec, err
}

// parseSource takes a source's settings, also with what `sources show` prints beside them.
// It refuses any other field, since a misspelt orderBy would otherwise turn ordering off without a word.
func parseSource(text string) (source.Spec, error) {
	// Unlike a Decoder, this refuses text after the value.
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return source.Spec{}, err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	var shown inbox.Source
	err := decoder.Decode(&shown)
	return shown.Spec, err
}

// readText reads a file, or standard input for "-", without the byte order mark that some editors add.
func readText(path string) (string, error) {
	read := func() ([]byte, error) { return os.ReadFile(path) }
	if path == "-" {
		read = func() ([]byte, error) { return io.ReadAll(os.Stdin) }
	}
	text, err := read()
	return strings.TrimPrefix(string(text), "\ufeff"), err
}

type sourcesShowCommand struct {
	Name string `arg:"" help:"The source's name."`
}

func (sourcesShowCommand) Help() string {
	return "Secrets are never shown. `weir sources set --file` takes the output, and keeps them.\n\n" + example("weir sources show stripe > stripe.json")
}

func (c sourcesShowCommand) Run(a *app) error {
	return ask(a, output{}, http.MethodGet, client.Path("sources", c.Name), nil, func(s json.RawMessage) {
		indented, _ := json.MarshalIndent(s, "", "  ")
		fmt.Fprintf(a.out, "%s\n", indented)
	})
}

type sourcesDeleteCommand struct {
	output
	Name string `arg:"" help:"The source's name."`
}

func (sourcesDeleteCommand) Help() string { return example("weir sources delete stripe") }

func (c sourcesDeleteCommand) Run(a *app) error {
	return ask(a, c.output, http.MethodDelete, client.Path("sources", c.Name), nil, func(struct{}) {
		fmt.Fprintf(a.out, "Deleted %s.\n", printable(c.Name))
	})
}
