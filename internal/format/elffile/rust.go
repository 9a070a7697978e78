package elffile

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	// rustHash is the last part of a path in Rust's legacy mangling, and whatever LLVM appended.
	rustHash   = regexp.MustCompile(`^17h[0-9a-f]{16}E(\.|$)`)
	rustEscape = regexp.MustCompile(`\$(u[0-9a-f]{1,6}|[A-Z]{1,2})\$|\.\.`)
	rustSigns  = map[string]string{
		"..": "::", "$SP$": "@", "$BP$": "*", "$RF$": "&", "$LT$": "<", "$GT$": ">", "$LP$": "(", "$RP$": ")", "$C$": ",",
	}
)

// demangleLegacyRust reads _ZN, parts that each follow their length, a hash and E.
// The demangle library would drop the first underscore of a name such as __rust_alloc.
func demangleLegacyRust(mangled string) (string, bool) {
	rest, ok := strings.CutPrefix(mangled, "_ZN")
	if !ok || !strings.Contains(rest, "17h") {
		return "", false
	}
	var parts []string
	for !rustHash.MatchString(rest) {
		text := strings.TrimLeft(rest, "0123456789")
		length, err := strconv.Atoi(rest[:len(rest)-len(text)])
		if err != nil || length > len(text) {
			return "", false
		}
		part := text[:length]
		if strings.HasPrefix(part, "_$") { // a part may not start with an escape
			part = part[1:]
		}
		parts, rest = append(parts, rustEscape.ReplaceAllStringFunc(part, unescapeRust)), text[length:]
	}
	return strings.Join(parts, "::"), len(parts) > 0
}

func unescapeRust(escape string) string {
	if sign, ok := rustSigns[escape]; ok {
		return sign
	}
	if digits, ok := strings.CutPrefix(escape, "$u"); ok {
		code, _ := strconv.ParseInt(strings.TrimSuffix(digits, "$"), 16, 32) // rustEscape matched only hex digits
		return string(rune(code))
	}
	return escape
}
