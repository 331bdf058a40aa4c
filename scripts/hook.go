package scripts

import (
	"embed"
	"io"
	"io/fs"
	"path"
	"strings"
	"text/template"
)

//go:embed hook/join.tmpl hook/src/*.cjs
var hook embed.FS

// WriteHook writes the n8n external hook: the modules in hook/src, joined into one CommonJS file.
func WriteHook(w io.Writer) error {
	names, err := fs.Glob(hook, "hook/src/*.cjs")
	if err != nil {
		return err
	}
	sources := map[string]string{}
	for _, name := range names {
		source, err := hook.ReadFile(name)
		if err != nil {
			return err
		}
		sources[path.Base(name)] = strings.ReplaceAll(string(source), "require('./", "part('./")
	}
	return template.Must(template.ParseFS(hook, "hook/join.tmpl")).Execute(w, sources)
}
