package event

import "strings"

// FallbackOf spells the timer that stands in for cycles with modifiers, such as cycles:u. It is false for other events.
func FallbackOf(spelled string) (string, bool) {
	name, modifiers, hasModifiers := strings.Cut(spelled, ":")
	if name != Default && name != "cpu-cycles" || hasModifiers && !isModifiers(modifiers) {
		return "", false
	}
	// A timer has no precision to choose.
	modifiers = strings.NewReplacer("p", "", "P", "").Replace(modifiers)
	return strings.TrimSuffix(Fallback+":"+modifiers, ":"), true
}
