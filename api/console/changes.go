package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// change is one value that differs. Before or After is empty where there was none.
type change struct{ Name, Before, After string }

// valueNames has the name to show for a key, or "" for one that the entry around it gives already.
var valueNames = map[string]string{
	"id": "", "projectId": "", "createdAt": "", "createdBy": "", "events": "",
	"dailyRateLimit": "daily", "weeklyRateLimit": "weekly", "monthlyRateLimit": "monthly", "yearlyRateLimit": "yearly",
	"stopBehavior": "at the limit", "lastAdminComment": "comment", "inherited": "follows the default", "force": "forced",
}

// changes compares two values by their JSON.
func changes(before, after any) (all []change) {
	old, now := flatten(before), flatten(after)
	both := maps.Clone(old)
	maps.Copy(both, now)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if old[name] != now[name] {
			all = append(all, change{capital(name), old[name], now[name]})
		}
	}
	return all
}

func flatten(value any) map[string]string {
	flat := map[string]string{}
	var walk func(key string, value any)
	walk = func(key string, value any) {
		name, renamed := valueNames[key]
		if renamed && name == "" {
			return
		}
		switch name = cmp.Or(name, key); v := value.(type) {
		case nil:
		case map[string]any:
			for key, inner := range v {
				walk(key, inner)
			}
		case bool:
			flat[name] = map[bool]string{true: "yes", false: "no"}[v]
		case float64:
			flat[name] = count(int64(v))
		default:
			if flat[name] = fmt.Sprint(v); key == "stopBehavior" {
				flat[name] = label(v)
			}
		}
	}
	var decoded any
	encoded, _ := json.Marshal(value)
	_ = json.Unmarshal(encoded, &decoded)
	walk("value", decoded)
	return flat
}

// maxIndents bounds the nesting that readable lays out, since indentation grows with its square.
const maxIndents = 20

// readable lays JSON out on lines, and returns anything else as it is.
func readable(text []byte) string {
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	for depth := 0; depth <= maxIndents; {
		switch token, err := tokens.Token(); {
		case err != nil:
			var indented bytes.Buffer
			if json.Indent(&indented, text, "", "  ") != nil {
				return string(text)
			}
			return indented.String()
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
	}
	return string(text)
}
