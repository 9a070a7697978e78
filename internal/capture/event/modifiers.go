package event

import (
	"errors"
	"fmt"
	"strings"

	"hotbee/internal/format/perfdata"
)

const modifierLetters = "ukhIGHpPSDWe"

func isModifiers(text string) bool { return text != "" && strings.Trim(text, modifierLetters) == "" }

// modify applies an event's modifiers together with its group's.
func (e *Event) modify(letters string) error {
	for _, letter := range letters {
		if !strings.ContainsRune(modifierLetters, letter) {
			known := strings.Join(strings.Split(modifierLetters, ""), " ")
			return fmt.Errorf("unknown modifier %q: the modifiers are %s", letter, known)
		}
	}
	has := func(wanted string) bool { return strings.ContainsAny(letters, wanted) }
	e.LevelsSet = has("ukh")
	e.SidesSet = has("GH")
	e.MaxPrecise = has("P")
	e.SampleRead = has("S")
	e.Weak = has("W")
	setIf := func(condition bool, flag perfdata.AttrFlags) {
		if condition {
			e.Attr.Flags |= flag
		}
	}
	// Naming one level, or one side of a virtual machine, leaves out those not named.
	setIf(e.LevelsSet && !has("u"), perfdata.FlagExcludeUser)
	setIf(e.LevelsSet && !has("k"), perfdata.FlagExcludeKernel)
	setIf(e.LevelsSet && !has("h"), perfdata.FlagExcludeHV)
	setIf(e.SidesSet && !has("H"), perfdata.FlagExcludeHost)
	setIf(e.SidesSet && !has("G"), perfdata.FlagExcludeGuest)
	setIf(has("I"), perfdata.FlagExcludeIdle)
	// The kernel takes these two from the leader and refuses them on a member.
	setIf(has("D") && !e.Member, perfdata.FlagPinned)
	setIf(has("e") && !e.Member, perfdata.FlagExclusive)
	precision := strings.Count(letters, "p")
	if precision > 3 {
		return errors.New("the highest precision is ppp")
	}
	e.Attr.SetPrecise(precision)
	return nil
}
