package cli

import (
	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
)

// notify prints a notice while a command is at work.
func (a *app) notify(notice profile.Notice) { a.note(sentence.Of(notice)) }

// notifyOfRun calls a notice a warning, unless it only says how the run was set up or kept.
func (a *app) notifyOfRun(notice profile.Notice) {
	switch notice.Kind {
	case profile.InEmptyNetwork, profile.ObjectSourceStale:
		a.notify(notice)
	default:
		a.warn([]profile.Notice{notice})
	}
}
