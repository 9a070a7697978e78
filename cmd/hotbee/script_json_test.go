package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func cmdJSON(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, len(args) != 4, "[!] json FILE PATH ==|!=|<|<=|>|>=|~|-> VALUE")
	file, path := args[0], args[1]
	operator, want := args[2], args[3]
	got, err := lookUp(json.RawMessage(ts.ReadFile(file)), path)
	ts.Check(err)
	if operator == "->" {
		ts.Setenv(want, got)
		return
	}
	holds, err := compare(got, operator, want)
	ts.Check(err)
	if holds == neg {
		ts.Fatalf("%s is %s", path, got)
	}
}

var pathStep = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)

// lookUp returns the text of the value at a path such as events[0].rows[sym=main].self.
func lookUp(value json.RawMessage, path string) (string, error) {
	for _, step := range pathStep.FindAllString(path, -1) {
		var err error
		value, err = descend(value, step)
		if err != nil {
			return "", fmt.Errorf("%s: at %s: %w", path, step, err)
		}
	}
	if text := strings.TrimSpace(string(value)); !strings.HasPrefix(text, `"`) {
		return text, nil
	}
	var text string
	err := json.Unmarshal(value, &text)
	return text, err
}

func descend(value json.RawMessage, step string) (json.RawMessage, error) {
	if step[0] != '[' && step != "length" {
		var object map[string]json.RawMessage
		if err := json.Unmarshal(value, &object); err != nil {
			return nil, err
		}
		if field, ok := object[step]; ok {
			return field, nil
		}
		return nil, fmt.Errorf("no such field in %s", value)
	}
	var array []json.RawMessage
	if err := json.Unmarshal(value, &array); err != nil {
		return nil, err
	}
	if step == "length" {
		return json.Marshal(len(array))
	}
	selector := step[1 : len(step)-1]
	field, want, byField := strings.Cut(selector, "=")
	for i, element := range array {
		if !byField && strconv.Itoa(i) == selector {
			return element, nil
		}
		if got, err := lookUp(element, field); byField && err == nil && got == want {
			return element, nil
		}
	}
	return nil, fmt.Errorf("no such element among %d", len(array))
}

func compare(got, operator, want string) (bool, error) {
	switch operator {
	case "==":
		return got == want, nil
	case "!=":
		return got != want, nil
	case "~":
		return regexp.MatchString(want, got)
	}
	a, err := strconv.ParseFloat(got, 64)
	if err != nil {
		return false, err
	}
	b, err := strconv.ParseFloat(want, 64)
	if err != nil {
		return false, err
	}
	holds, known := map[string]bool{"<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b}[operator]
	if !known {
		return false, fmt.Errorf("unknown operator %q", operator)
	}
	return holds, nil
}

func TestJSONPaths(t *testing.T) {
	document := json.RawMessage(`{"lost": null, "rows": [{"at": "a.c:1", "self": 3}, {"at": "b.c:2", "self": 7}]}`)
	for path, want := range map[string]string{
		"lost": "null", "rows.length": "2", "rows[1].at": "b.c:2", "rows[at=b.c:2].self": "7",
	} {
		if got, err := lookUp(document, path); err != nil || got != want {
			t.Errorf("%s = %q, %v; want %q", path, got, err, want)
		}
	}
	for _, path := range []string{"missing", "rows[2]", "rows[at=c.c:3]", "rows.at"} {
		if got, err := lookUp(document, path); err == nil {
			t.Errorf("%s = %q, want an error", path, got)
		}
	}
}
