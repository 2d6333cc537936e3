package compat

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// namingKeys tell the objects of a list apart.
var namingKeys = []string{"path", "id", "ruleId", "name", "check", "input", "kind", "source"}

// fixedValue matches the fields whose values programs act on. Of the others, such
// as messages and versions, only the type is fixed.
var fixedValue = regexp.MustCompile(`(\.(schema|verdict|state|status|kind|severity|level|code|plugin|type|value|size|depth|content_type|` +
	`parent_digest|offset|line|ignored|confidence|sandboxed|stale|rules_loaded|uri|startLine)|` +
	`artifacts\[[^\]]*\]\.digest|\.(summary|partialFingerprints)\.[^.]*)$`)

// jsonFacts has a line for each value, such as `.artifacts[in/a.sh].verdict = block`.
func jsonFacts(t *testing.T, text string) (facts []string) {
	t.Helper()
	var root any
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		facts = append(facts, fmt.Sprintf("%s is a %T", path, value))
		switch value := value.(type) {
		case map[string]any:
			for key, field := range value {
				// The release put frisk's own hash under GitHub's key, which made uploads warn.
				walk(path+"."+strings.Replace(key, "primaryLocationLineHash", "friskFinding/v1", 1), field)
			}
		case []any:
			for _, item := range value {
				walk(path+"["+nameOf(item)+"]", item)
			}
		default:
			if fixedValue.MatchString(path) {
				facts = append(facts, fmt.Sprintf("%s = %v", path, value))
			}
		}
	}
	walk("", root)
	return facts
}

func nameOf(item any) string {
	object, _ := item.(map[string]any)
	for _, key := range namingKeys {
		if name, ok := object[key].(string); ok {
			return name
		}
	}
	return ""
}
