package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// eventFlags choose one of a recording's events, or some states of its threads.
type eventFlags struct {
	name   string
	states []string
}

// register takes what the command does with the event, and its default.
func (f *eventFlags) register(cmd *cobra.Command, verb, otherwise string) {
	cmd.Flags().StringVarP(&f.name, "event", "e", "",
		verb+" this `event`; "+profile.WallEvent+" is running and waiting together (default: "+otherwise+")")
	cmd.Flags().StringSliceVar(&f.states, "state", nil,
		"only the time in these `states`: running, sleeping, uninterruptible, runnable")
}

func (f *eventFlags) isGiven() bool { return f.name != "" || len(f.states) > 0 }

// apply leaves a profile alone unless something was chosen.
func (f *eventFlags) apply(p *profile.Profile) (*profile.Profile, error) {
	if !f.isGiven() {
		return p, nil
	}
	var states []profile.State
	for _, name := range f.states {
		state, err := profile.ParseState(name)
		if err != nil {
			return nil, usageError(err)
		}
		states = append(states, state)
	}
	implied := perfdata.OffCPUEvent
	if slices.Contains(states, profile.Running) {
		implied = profile.WallEvent
	}
	name := cmp.Or(f.name, implied)
	if len(states) > 0 && name != implied && name != profile.WallEvent {
		return nil, usageError(errors.New("those states go with -e " + implied + ", which is their default"))
	}
	return p.Only(name, states)
}
