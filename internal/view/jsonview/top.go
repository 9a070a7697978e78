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
	Notices        []notice     `json:"notices"`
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
	p := in.Account.Profile
	line, err := AppendLine(nil, topInterval{
		Time: in.Ended.UnixNano(), Duration: in.Duration.Nanoseconds(),
		Samples: p.SampleRecords, Lost: p.Losses.Samples, MissedPrograms: p.Losses.Programs,
		Warnings: Sentences(p.Warnings),
		Notices:  notices(p.Warnings),
		Programs: mapList(activity.Sorted(in.Programs, order), func(row activity.Row) topProgram {
			load := row.Loads[0]
			return topProgram{
				ID: Known(load.ID), Name: row.Name, Type: Known(load.Type), Attach: Known(load.Attach()),
				Owner: Known(load.Owner()), Gone: row.Gone, topUsage: newTopUsage(in, row.Usage),
			}
		}),
		Owners: mapList(activity.Sorted(activity.Owners(in.Programs), order), func(row activity.Row) topOwner {
			return topOwner{Known(row.Loads[0].Owner()), len(row.Loads), newTopUsage(in, row.Usage)}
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
	out.CPUPercent = new(in.Percent(usage.Time))
	out.Runs = &usage.Runs
	out.RunTime = &usage.Time
	out.RunsPerSecond = new(in.PerSecond(usage.Runs))
	if ns, known := usage.PerRun(); known {
		out.NsPerRun = &ns
	}
	return out
}
