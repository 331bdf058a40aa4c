// Package compose holds what docker-compose.yml mounts, and the tests of that file.
package compose

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryDocumentedSettingReachesWeir(t *testing.T) {
	var file struct {
		Services struct {
			Weir struct{ Environment map[string]*string }
		}
	}
	// The n8n services override keys that they merge in, as Compose allows.
	if err := yaml.UnmarshalWithOptions([]byte(read(t, "docker-compose.yml")), &file, yaml.AllowDuplicateMapKey()); err != nil {
		t.Fatal(err)
	}
	service, _, _ := strings.Cut(read(t, "docs/settings.md"), "## Commands that call the service")
	settings, example := regexp.MustCompile("`((?:WEIR|RATE_LIMIT)_[A-Z_]+)`").FindAllStringSubmatch(service, -1), read(t, ".env.example")
	if len(settings) == 0 {
		t.Fatal("docs/settings.md names no setting")
	}
	for _, setting := range settings {
		switch value, passed := file.Services.Weir.Environment[setting[1]]; {
		case setting[1] == "WEIR_LISTEN": // the image sets it
		case !passed:
			t.Errorf("docker-compose.yml does not pass on %s", setting[1])
		case value == nil && !strings.Contains(example, setting[1]+"="):
			t.Errorf(".env.example lacks %s", setting[1])
		}
	}
}
