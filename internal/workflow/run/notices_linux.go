package run

import (
	"slices"

	"hotbee/internal/capture/testrun"
	"hotbee/internal/profile"
)

// once passes each notice on only the first time, since versions tend to share theirs.
func once(notify func(profile.Notice)) func(profile.Notice) {
	var told []profile.Notice
	return func(notice profile.Notice) {
		if !slices.ContainsFunc(told, notice.Equal) {
			told = append(told, notice)
			notify(notice)
		}
	}
}

// inputNotices says how the input had to change for a kind of program.
func inputNotices(kind *testrun.Kind, changes testrun.Changes) []profile.Notice {
	total := uint64(changes.Frames)
	notices := []profile.Notice{
		{Kind: profile.PacketsUnfit, Count: uint64(changes.Unfit), Total: total, Names: []string{kind.Name, changes.Wanted}},
		{Kind: profile.PacketsUntagged, Count: uint64(changes.Untagged), Total: total, Names: []string{kind.Name}},
		{Kind: profile.PacketsCut, Count: uint64(changes.Cut), Total: total, Limit: uint64(changes.Limit)},
	}
	return slices.DeleteFunc(notices, func(notice profile.Notice) bool { return notice.Count == 0 })
}

func sizeNotices(maps []string) (notices []profile.Notice) {
	for _, name := range maps {
		notice := profile.Notice{Kind: profile.MapSizeMadeUp, Names: []string{name}, Count: testrun.MadeUpSize}
		notices = append(notices, notice)
	}
	return notices
}
