package console

import (
	"github.com/weir-limiter/weir/internal/catalog"
	paging "github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/scheme"
	"github.com/weir-limiter/weir/internal/source"
)

func (c *console) routeSources() {
	c.route("/sources", page{template: "sources", section: "sources", show: func(r *request) (data, error) {
		list, err := r.Inbox.Sources(r.ctx, "", r.pageOf("page", paging.DefaultSize))
		return data{"List": list}, err
	}})
	c.route("/new-source", page{
		template: "new-source", section: "sources", forms: forms{"source": createSource},
		show: func(*request) (data, error) { return sourceForm(source.Spec{}.WithDefaults()), nil },
	})
	c.route("/sources/{name}", page{template: "source", section: "sources", show: showSource, forms: forms{
		"source": updateSource, "control": putControl, "resume": resume,
		"delete": func(r *request) error {
			return r.doneAt(root+"/sources", r.Inbox.Catalog.DeleteSource(r.ctx, r.PathValue("name")), "Source deleted.")
		},
	}})
	c.route("/tokens", page{template: "tokens", section: "tokens", show: showTokens, forms: forms{
		"issue":  issueToken,
		"revoke": func(r *request) error { return r.done(r.Inbox.Tokens.Revoke(r.ctx, r.text("id")), "Token revoked.") },
	}})
}

func classNames() (names []string) {
	for _, class := range source.Classes {
		names = append(names, class.Name)
	}
	return names
}

func sourceForm(spec source.Spec) data {
	return data{"Spec": spec, "Schemes": scheme.Names(), "Classes": classNames()}
}

func showSource(r *request) (data, error) {
	src, err := r.Inbox.Source(r.ctx, r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	controls, err := r.Inbox.Catalog.Controls(r.ctx)
	shown := sourceForm(src.Spec)
	shown["Source"], shown["Control"] = src, controls[catalog.Scope{Type: catalog.ScopeSource, Key: src.Name}]
	return shown, err
}

// specOver lays the form over a spec, which keeps the settings that the form lacks.
func (r *request) specOver(spec source.Spec) source.Spec {
	spec.TenantID, spec.Class, spec.Owner = r.text("tenantId"), r.text("class"), r.text("owner")
	spec.ProjectID, spec.Provider, spec.LocationID = r.optional("projectId"), r.optional("provider"), r.text("locationId")
	spec.Target.URL, spec.Target.Timeout = r.text("target.url"), source.Duration(r.text("target.timeout"))
	spec.Target.Completion = r.text("target.completion")
	if spec.Scheme != r.text("scheme") {
		spec.Scheme, spec.HMAC = r.text("scheme"), nil
	}
	if secret := r.text("secrets"); secret != "" {
		spec.Secrets = []string{secret}
	}
	if name, value := r.text("target.headers"), r.text("headerValue"); name != "" || value != "" {
		spec.Target.Headers = map[string]string{name: value}
	}
	return spec
}

func createSource(r *request) error {
	name := r.text("name")
	return r.doneAt(root+"/sources/"+name, r.Inbox.Catalog.CreateSource(r.ctx, name, r.specOver(source.Spec{})), "Source created. Give its URL to the sender.")
}

func updateSource(r *request) error {
	src, err := r.Inbox.Source(r.ctx, r.PathValue("name"))
	if err == nil {
		_, err = r.Inbox.PutSource(r.ctx, src.Name, r.specOver(src.Spec))
	}
	return r.done(err, "Source saved.")
}

func showTokens(r *request) (data, error) {
	list, err := r.Inbox.Tokens.List(r.ctx, "", r.pageOf("page", paging.DefaultSize))
	return data{"List": list}, err
}

// issueToken answers with the page itself, so that the secret is in no cookie or address.
func issueToken(r *request) error {
	issued, err := r.Inbox.Tokens.Issue(r.ctx, r.text("name"), r.text("tenantId"))
	if err == nil {
		r.Made = issued
	}
	return err
}
