package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"time"

	"hotbee/internal/replay"
)

// pollInterval is also how long files must be still before they are read, since an editor saves in several steps.
// Polling sees through renames, and through mounts that report no changes.
const pollInterval = 100 * time.Millisecond

// Watch runs, and runs again whenever a file that the programs depend on changes, until ctx ends. A single
// version is then interleaved with the last one that worked. show gets each recording, or else what went wrong.
func Watch(ctx context.Context, options Options, show func(*replay.Recording, error) error) error {
	in, err := readInput(&options)
	if err != nil {
		return err
	}
	var previous []*Version
	var watched []string
	for ctx.Err() == nil {
		before := stampsOf(append(watched, options.Files...))
		versions, inputs, err := build(&options)
		_, unclear := errors.AsType[*ChoiceError](err)
		missing := before[options.Files[0]] == stamp{}
		if watched == nil && (unclear || missing) {
			return err
		}
		// A failed build does not know its headers, so those of the last one are still watched.
		seen := stampsOf(inputs)
		maps.Copy(seen, before)
		watched = watched[:0]
		for path := range seen {
			watched = append(watched, path)
		}
		var recording *replay.Recording
		if err == nil {
			recording, err = measure(ctx, &options, in, append(previous, versions...))
		}
		if err == nil && len(versions) == 1 {
			kept := *versions[0]
			kept.Name = "before"
			previous = []*Version{&kept}
		}
		if ctx.Err() != nil && err != nil {
			break
		}
		if err := show(recording, err); err != nil {
			return err
		}
		options.Progress(fmt.Sprintf("watching %s; Ctrl-C ends it", options.Files[len(options.Files)-1]))
		awaitChange(ctx, watched, seen)
	}
	return nil
}

// stamp is zero for a file that does not exist.
type stamp struct{ modified, size int64 }

func stampsOf(paths []string) map[string]stamp {
	stamps := map[string]stamp{}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			stamps[path] = stamp{info.ModTime().UnixNano(), info.Size()}
		} else {
			stamps[path] = stamp{}
		}
	}
	return stamps
}

func awaitChange(ctx context.Context, paths []string, seen map[string]stamp) {
	changed := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollInterval):
		}
		now := stampsOf(paths)
		if still := maps.Equal(now, seen); still && changed {
			return
		} else if !still {
			changed = true
			seen = now
		}
	}
}
