package term

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	nameToken  = regexp.MustCompile(`operator[<>=-]+|->|.`)
	parameters = regexp.MustCompile(`(\w|>)\(.+\)( const)?$`)
	outerScope = regexp.MustCompile(`^.*?(?:::|/)(.)`)
)

// Shorten fits a function's clean name into a number of characters. It keeps what tells methods apart, which is their
// end: it folds templates from the inside, then drops parameters, then scopes. A page's script does the same.
func Shorten(name string, width int) string {
	isLong := func() bool { return utf8.RuneCountInString(name) > width }
	for kept := 2; kept >= 0 && isLong(); kept-- {
		name = foldTemplates(name, kept)
	}
	if isLong() {
		name = parameters.ReplaceAllString(name, "$1")
	}
	for isLong() && outerScope.MatchString(name) {
		name = outerScope.ReplaceAllString(name, "$1")
	}
	return Cut(name, width)
}

// foldTemplates keeps some levels of brackets. It leaves a name alone if they do not pair.
func foldTemplates(name string, kept int) string {
	var folded strings.Builder
	depth := 0
	for _, token := range nameToken.FindAllString(name, -1) {
		if token == ">" {
			depth--
		}
		if depth <= kept {
			folded.WriteString(token)
		}
		if token == "<" {
			if depth == kept {
				folded.WriteString("…")
			}
			depth++
		}
	}
	if depth != 0 {
		return name
	}
	return folded.String()
}
