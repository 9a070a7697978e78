// Package spelling finds the name that a user probably meant.
package spelling

import (
	"fmt"
	"strings"
)

// Hint returns `; did you mean "name"?` to end an error with, or "" if no candidate is near.
func Hint(typed string, candidates []string) string {
	if name, ok := Nearest(typed, candidates); ok {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	return ""
}

// Nearest returns the candidate that is fewest typing slips away, or failing that
// the shortest one that contains what was typed. Case is ignored.
func Nearest(typed string, candidates []string) (string, bool) {
	typed = strings.ToLower(typed)
	fewest := max(1, len(typed)/3) + 1
	var slipped, containing string
	for _, name := range candidates {
		lower := strings.ToLower(name)
		if gap := len(lower) - len(typed); -fewest <= gap && gap <= fewest {
			if n := slips(typed, lower); n < fewest || n == fewest && name < slipped {
				fewest, slipped = n, name
			}
		}
		if len(typed) >= 3 && strings.Contains(lower, typed) && (containing == "" || shorter(name, containing)) {
			containing = name
		}
	}
	if slipped != "" {
		return slipped, true
	}
	return containing, containing != ""
}

func shorter(a, b string) bool { return len(a) < len(b) || len(a) == len(b) && a < b }

// slips counts insertions, deletions, substitutions and swaps of neighbours.
func slips(a, b string) int {
	older := make([]int, len(b)+1)
	last := make([]int, len(b)+1)
	row := make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			substitute := last[j-1]
			if a[i-1] != b[j-1] {
				substitute++
			}
			row[j] = min(substitute, last[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		spare := older
		older = last
		last = row
		row = spare
	}
	return last[len(b)]
}
