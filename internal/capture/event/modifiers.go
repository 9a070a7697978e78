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
			return fmt.Errorf("unknown modifier %q: the modifiers are %s", letter, strings.Join(strings.Split(modifierLetters, ""), " "))
		}
	}
	has := func(wanted string) bool { return strings.ContainsAny(letters, wanted) }
	e.LevelsSet, e.MaxPrecise, e.SampleRead, e.Weak = has("ukh"), has("P"), has("S"), has("W")
	for flag, set := range map[perfdata.AttrFlags]bool{
		// Naming one level, or one side of a virtual machine, leaves out those not named.
		perfdata.FlagExcludeUser:   e.LevelsSet && !has("u"),
		perfdata.FlagExcludeKernel: e.LevelsSet && !has("k"),
		perfdata.FlagExcludeHV:     e.LevelsSet && !has("h"),
		perfdata.FlagExcludeHost:   has("G") && !has("H"),
		perfdata.FlagExcludeGuest:  has("H") && !has("G"),
		perfdata.FlagExcludeIdle:   has("I"),
		// The kernel takes these two from the leader and refuses them on a member.
		perfdata.FlagPinned:    has("D") && !e.Member,
		perfdata.FlagExclusive: has("e") && !e.Member,
	} {
		if set {
			e.Attr.Flags |= flag
		}
	}
	precision := strings.Count(letters, "p")
	if precision > 3 {
		return errors.New("the highest precision is ppp")
	}
	e.Attr.SetPrecise(precision)
	return nil
}
