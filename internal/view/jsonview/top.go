package jsonview

import (
	"io"

	"hotbee/internal/analysis/activity"
)

type topInterval struct {
	Time           int64        `json:"time"`
	Duration       int64        `json:"duration"`
	Samples        uint64       `json:"samples"`
	Lost           uint64       `json:"lost"`
	MissedPrograms int          `json:"missed_programs"`
	Warnings       []string     `json:"warnings"`
	Programs       []topProgram `json:"programs"`
	Owners         []topOwner   `json:"owners"`
}

type topUsage struct {
	CPUPercent     *float64 `json:"cpu_percent"`
	Runs           *uint64  `json:"runs"`
	RunTime        *uint64  `json:"run_time"`
	RunsPerSecond  *float64 `json:"runs_per_second"`
	NsPerRun       *float64 `json:"ns_per_run"`
	Samples        uint64   `json:"samples"`
	SampledPercent float64  `json:"sampled_percent"`
}

type topProgram struct {
	ID     *uint32 `json:"id"`
	Name   string  `json:"name"`
	Type   *string `json:"type"`
	Attach *string `json:"attach"`
	Owner  *string `json:"owner"`
	Gone   bool    `json:"gone"`
	topUsage
}

type topOwner struct {
	Owner    *string `json:"owner"`
	Programs int     `json:"programs"`
	topUsage
}

// Top prints an interval as one line.
func Top(w io.Writer, in *activity.Interval, order activity.Order) error {
	p := in.Profile
	line, err := AppendLine(nil, topInterval{
		Time: in.Ended.UnixNano(), Duration: in.Duration.Nanoseconds(),
		Samples: p.SampleRecords, Lost: p.Losses.Samples, MissedPrograms: p.Losses.Programs, Warnings: List(p.Warnings),
		Programs: mapList(activity.Sorted(in.Programs, order), func(row activity.Row) topProgram {
			program := row.Programs[0]
			return topProgram{Known(program.ID), row.Name, Known(program.Type), Known(program.Attach()), Known(program.Owner()), row.Gone, newTopUsage(in, row.Usage)}
		}),
		Owners: mapList(activity.Sorted(activity.Owners(in.Programs), order), func(row activity.Row) topOwner {
			return topOwner{Known(row.Programs[0].Owner()), len(row.Programs), newTopUsage(in, row.Usage)}
		}),
	})
	if err == nil {
		_, err = w.Write(line)
	}
	return err
}

func newTopUsage(in *activity.Interval, usage activity.Usage) topUsage {
	out := topUsage{Samples: usage.Sampled.Count, SampledPercent: in.Percent(usage.Sampled.Period)}
	if usage.Uncounted > 0 {
		return out
	}
	out.CPUPercent, out.Runs, out.RunTime, out.RunsPerSecond = new(in.Percent(usage.Time)), &usage.Runs, &usage.Time, new(in.PerSecond(usage.Runs))
	if ns, known := usage.NanosecondsPerRun(); known {
		out.NsPerRun = &ns
	}
	return out
}
