package cost

import (
	"cmp"

	"hotbee/internal/profile"
)

// LockNotice explains the samples that a timer could take only once a program had let go of a lock.
// It returns none if they are too few to mislead.
func (a *Account) LockNotice(program *profile.Program, breakdown *Breakdown) []profile.Notice {
	const notablePercent = 2
	var all profile.Weight
	var worst *Line
	for _, line := range breakdown.Written.HotLines() {
		all = all.Plus(line.UnderLock)
		if worst == nil || line.UnderLock.Period > worst.UnderLock.Period {
			worst = line
		}
	}
	share := all.Percent(breakdown.Weight.Period)
	if share < notablePercent {
		return nil
	}
	return []profile.Notice{{
		Kind:     profile.UnderLock,
		Programs: []*profile.Program{program},
		Event:    a.Event.Name,
		Percent:  share,
		Names:    []string{worst.Unlock, cmp.Or(worst.Source.String(), worst.Function.Name)},
	}}
}

// LinesNotice says why a load whose code was kept has no source lines, if it has none.
func LinesNotice(load *profile.Load) []profile.Notice {
	notice := profile.Notice{Programs: []*profile.Program{load.Program}}
	switch {
	case load.Code == nil:
		return nil
	case !load.HasLines():
		notice.Kind = profile.NoLines
	case load.Code.LinesScrambled():
		notice.Kind = profile.ScrambledLines
	default:
		return nil
	}
	return []profile.Notice{notice}
}

// InliningNotice says that a load is plainly made of inlined functions, though nothing names them.
func InliningNotice(load *profile.Load) []profile.Notice {
	if load.Code == nil || load.Source != nil {
		return nil
	}
	for _, function := range load.Code.Funcs {
		lines := function.Lines()
		for _, line := range lines {
			if line.Number > 0 && line.File != lines[0].File {
				return []profile.Notice{{Kind: profile.NoInlinedCalls, Programs: []*profile.Program{load.Program}}}
			}
		}
	}
	return nil
}
