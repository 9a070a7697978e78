// Package wording puts counts and lists into English.
package wording

import (
	"fmt"
	"strings"
)

// Counted puts a count before the phrase that agrees with it: "1 record was", "2 records were".
func Counted[N int | uint64](count N, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", count, many)
}

// List names the first few, and counts the rest: "a, b and 3 more".
func List(names []string, shown int) string {
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
