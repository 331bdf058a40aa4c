package load

import (
	_ "embed" // for go:embed
	"encoding/json"
	"strings"
)

//go:embed workflow.json
var workflow string

// Workflow returns an n8n workflow that does the stand-in's job. The two addresses are as n8n reaches them.
// They are fixed in it, so that no request to its webhook can make it call another host.
func Workflow(weirURL, doubleURL string) string {
	quoted := func(url string) string {
		text, _ := json.Marshal(url)
		return string(text)
	}
	return strings.NewReplacer(`"WEIR_URL"`, quoted(weirURL), `"DOUBLE_URL"`, quoted(doubleURL)).Replace(workflow)
}
