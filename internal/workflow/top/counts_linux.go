package top

import (
	"io"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/runstats"
	"hotbee/internal/format/annex"
	"hotbee/internal/workflow/record"
)

// counter reads the kernel's run statistics once at the end of each window. It holds no program, so it
// delays no unload. It lists idle programs too: one that a window's statistics lack was gone by its end.
type counter struct {
	stats  io.Closer
	last   map[uint32]annex.Timing
	readAt uint64
}

func countRuns() *record.Extension {
	c := &counter{last: map[uint32]annex.Timing{}}
	return &record.Extension{
		Plan: func(*record.Plan) (err error) {
			c.stats, err = runstats.Enable()
			return err
		},
		Program: func(_ *record.Stream, program *annex.Program, _ int, _ bool) error {
			c.last[program.ID] = annex.Timing{}
			return nil
		},
		Started: func(*record.Stream) error {
			c.read()
			return nil
		},
		End: func(stream *record.Stream, _ bool) error {
			stream.Annex(c.read())
			return nil
		},
		Close: func() {
			if c.stats != nil {
				c.stats.Close()
			}
		},
	}
}

// read returns what each program has done since the last call.
func (c *counter) read() *annex.RunStats {
	stats := &annex.RunStats{Start: c.readAt, End: clock.Now()}
	for _, id := range slices.Sorted(maps.Keys(c.last)) {
		now, alive := timing(id)
		if !alive {
			delete(c.last, id)
			continue
		}
		stats.Programs = append(stats.Programs, annex.ProgramRuns{ID: id, Runs: now.Runs - c.last[id].Runs, Time: now.Time - c.last[id].Time})
		c.last[id] = now
	}
	c.readAt = stats.End
	return stats
}

func timing(id uint32) (_ annex.Timing, alive bool) {
	fd, err := bpfinfo.Programs.Open(id)
	if err != nil {
		return annex.Timing{}, false
	}
	defer unix.Close(fd)
	info, err := bpfinfo.Info(fd)
	return annex.Timing{Runs: info.RunCount, Time: info.RunTime}, err == nil
}
