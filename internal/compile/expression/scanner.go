package expression

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Error is a mistake in an expression, with its place.
type Error struct {
	Source  string
	Offset  int // in bytes
	Message string
}

// Column counts characters from 1.
func (e *Error) Column() int { return utf8.RuneCountInString(e.Source[:e.Offset]) + 1 }

func (e *Error) Error() string {
	oneLine := strings.NewReplacer("\t", " ", "\n", " ", "\r", " ").Replace(e.Source)
	return fmt.Sprintf("column %d: %s\n  %s\n  %*s", e.Column(), e.Message, oneLine, e.Column(), "^")
}

// mistakes keeps the first of an expression's mistakes, so that its readers need not check each step.
type mistakes struct {
	source string
	first  *Error
}

func (m *mistakes) fail(offset int, message string) {
	if m.first == nil {
		m.first = &Error{m.source, offset, message}
	}
}

type tokenKind int

const (
	endToken tokenKind = iota
	nameToken
	numberToken
	stringToken
	operatorToken
)

type token struct {
	kind   tokenKind
	text   string // of a string, without its quotes
	offset int
}

func (t token) is(operator string) bool { return t.kind == operatorToken && t.text == operator }

func (t token) String() string {
	if t.kind == endToken {
		return "the end"
	}
	return fmt.Sprintf("%q", t.text)
}

var pairedOperators = []string{"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"}

// scan cuts the source into tokens, of which the last is an endToken. As in perf, strings have no escapes.
func (m *mistakes) scan() []token {
	var tokens []token
	for rest := m.source; ; {
		rest = strings.TrimLeft(rest, " \t\r\n")
		offset := len(m.source) - len(rest)
		if rest == "" || m.first != nil {
			return append(tokens, token{endToken, "", offset})
		}
		t := token{operatorToken, rest[:1], offset}
		switch first := rest[0]; {
		case first == '"' || first == '\'':
			text, after, closed := strings.Cut(rest[1:], rest[:1])
			if !closed {
				m.fail(offset, "this string has no closing quote")
			}
			tokens, rest = append(tokens, token{stringToken, text, offset}), after
			continue
		case isNameByte(first):
			end := 1
			for end < len(rest) && isNameByte(rest[end]) {
				end++
			}
			t.kind, t.text = nameToken, rest[:end]
			if first <= '9' {
				t.kind = numberToken
			}
		case len(rest) > 1 && slices.Contains(pairedOperators, rest[:2]):
			t.text = rest[:2]
		case first == '=':
			m.fail(offset, "compare with ==")
		case !strings.Contains("()[]{},.!~+-*/%&|^<>", t.text):
			character, _ := utf8.DecodeRuneInString(rest)
			m.fail(offset, fmt.Sprintf("unexpected %q", character))
		}
		tokens, rest = append(tokens, t), rest[len(t.text):]
	}
}

func isNameByte(b byte) bool {
	return b == '_' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}
