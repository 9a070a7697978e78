package cost

import (
	"slices"

	"hotbee/internal/profile"
)

// IsWaitHook reports whether it is one of hotbee's own programs that time waits.
func (p *Program) IsWaitHook() bool { return profile.IsWaitHook(p.Name) }

// OpensOnPrograms reports whether a view should lead with the programs: some are at work, beside the hooks that
// time waits. The cost of those is shown, but it is not what the user came for.
func (a *Account) OpensOnPrograms() bool {
	return slices.ContainsFunc(a.Programs, func(program *Program) bool { return !program.IsWaitHook() })
}

// HasSampledPrograms reports whether any program has samples, apart from the hooks that time waits.
func (a *Account) HasSampledPrograms() bool {
	return slices.ContainsFunc(a.Programs, func(program *Program) bool {
		return program.Sampled.Count > 0 && !program.IsWaitHook()
	})
}
