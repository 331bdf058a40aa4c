package api

import (
	"embed"
	"fmt"
	"io/fs"
	"sync"

	"github.com/goccy/go-yaml"
)

//go:embed openapi/*.yaml
var documentParts embed.FS

// document is the OpenAPI document. Each subsystem has a file with its paths and components.
var document = sync.OnceValues(func() (map[string]any, error) {
	whole := map[string]any{}
	names, _ := fs.Glob(documentParts, "openapi/*.yaml")
	for _, name := range names {
		text, _ := documentParts.ReadFile(name)
		var part map[string]any
		if err := yaml.Unmarshal(text, &part); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		merge(whole, part)
	}
	return whole, nil
})

func merge(into, from map[string]any) {
	for key, value := range from {
		held, holds := into[key].(map[string]any)
		if more, ok := value.(map[string]any); ok && holds {
			merge(held, more)
		} else {
			into[key] = value
		}
	}
}
