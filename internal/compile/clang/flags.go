package clang

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// SplitFlags cuts a line of flags into words as a shell would, with quotes and backslashes, and expands nothing.
func SplitFlags(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote rune
	var inWord, escaped bool
	for _, r := range line {
		switch {
		case escaped:
			word.WriteRune(r)
			escaped = false
		case r == '\\' && quote != '\'':
			escaped = true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		case quote == 0 && unicode.IsSpace(r):
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
			continue
		default:
			word.WriteRune(r)
		}
		inWord = true
	}
	if quote != 0 || escaped {
		return nil, fmt.Errorf("--cflags %q ends within quotes or after a backslash", line)
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}

// pathFlags name a header or a folder of headers, in the same word or in the next.
var pathFlags = []string{"-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros"}

// MapPaths returns flags in which each header, and each folder of headers, is replaced.
func MapPaths(flags []string, replace func(path string) string) []string {
	mapped := make([]string, len(flags))
	pathIsNext := false
	for i, flag := range flags {
		mapped[i] = flag
		if pathIsNext {
			mapped[i] = replace(flag)
			pathIsNext = false
			continue
		}
		for _, prefix := range pathFlags {
			if flag == prefix {
				pathIsNext = true
			} else if path, ok := strings.CutPrefix(flag, prefix); ok {
				mapped[i] = prefix + replace(path)
			}
		}
	}
	return mapped
}

var warningLine = regexp.MustCompile(`(?m)^(\S.*: )?warning: .*$`)

// SummarizeWarnings counts the warnings in a compiler's output, and returns the first line of the first.
func SummarizeWarnings(output string) (count int, first string) {
	found := warningLine.FindAllString(output, -1)
	if len(found) == 0 {
		first, _, _ = strings.Cut(output, "\n")
		return 1, first
	}
	return len(found), strings.Replace(found[0], "warning: ", "", 1)
}
