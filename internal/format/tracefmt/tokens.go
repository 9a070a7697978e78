package tracefmt

import (
	"errors"
	"slices"
	"strings"
)

var pairedOperators = []string{"->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"}

// tokenize cuts C into words, numbers, quoted literals with their quotes, and operators.
func tokenize(source string) ([]string, error) {
	var tokens []string
	for {
		source = strings.TrimLeft(source, " \t\r\n")
		if source == "" {
			return tokens, nil
		}
		end := 1
		switch first := source[0]; {
		case isWordByte(first):
			for end < len(source) && isWordByte(source[end]) {
				end++
			}
		case first == '"' || first == '\'':
			for ; end < len(source) && source[end] != first; end++ {
				if source[end] == '\\' {
					end++
				}
			}
			end++
			if end > len(source) {
				return nil, errors.New("a string is not closed")
			}
		case len(source) > 1 && slices.Contains(pairedOperators, source[:2]):
			end = 2
		}
		tokens, source = append(tokens, source[:end]), source[end:]
	}
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isWordByte(b byte) bool { return b == '_' || isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'z' }

var unescaper = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\r`, "\r", `\0`, "\x00", `\\`, `\`, `\"`, `"`, `\'`, `'`)

func unquote(token string) string { return unescaper.Replace(token[1 : len(token)-1]) }
