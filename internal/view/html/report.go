package html

import (
	"cmp"
	"io"
	"strings"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
)

// Buckets is how finely a profile should keep time for the page's timeline.
const Buckets = 120

// Options say what a report shows.
type Options struct {
	Title string
	Event int32
	// Files gives the source of the hottest user functions. If it is nil, only BPF has source.
	Files annotate.Files
}

type reportDocument struct {
	Title    string   `json:"title"`
	Facts    []string `json:"facts"`
	Command  string   `json:"command"`
	Event    string   `json:"event"`
	IsTime   bool     `json:"isTime"`
	Warnings []string `json:"warnings"`
	Notes    []string `json:"notes"`
	// The timeline has Buckets of BucketWidth nanoseconds each.
	Buckets     int    `json:"buckets"`
	BucketWidth uint64 `json:"bucketWidth"`

	Programs []programRow     `json:"programs"`
	Frames   []frame          `json:"frames"`
	Rows     []functionRow    `json:"rows"`
	Sources  []sourceFunction `json:"sources"`
	All      treeLayout       `json:"all"`
	BPF      treeLayout       `json:"bpf"`
}

type programRow struct {
	Name   string   `json:"name"`
	IDs    []uint32 `json:"ids"`
	Type   string   `json:"type"`
	Attach string   `json:"attach"`
	Owner  string   `json:"owner"`
	Missed bool     `json:"missed"`
	Source int      `json:"source"` // of its hottest function, or -1
	// Lives are spans of the timeline, from 0 to 1.
	Lives [][2]float32 `json:"lives"`
}

// Report writes the page of a profile that has stacks, exact addresses and Buckets.
func Report(w io.Writer, p *profile.Profile, options Options) error {
	overview := report.Summarize(p, options.Event, profile.Filter{})
	frames := newFrameTable(p, overview)
	var all, inBPF []stack
	for i := range p.Samples {
		if s := &p.Samples[i]; s.Event == options.Event {
			whole, part := frames.add(s)
			weight := profile.Weight{Count: s.Count, Period: s.Period}
			if all = append(all, stack{whole, s.Bucket, weight}); part != nil {
				inBPF = append(inBPF, stack{part, s.Bucket, weight})
			}
		}
	}
	document := &reportDocument{
		Title: options.Title, Facts: []string{p.Header.Hostname, p.Header.OSRelease, p.Header.Arch}, Command: strings.Join(p.Header.CommandLine, " "),
		Event: overview.Event.Name, IsTime: overview.Event.IsTime, Warnings: p.Warnings, Notes: report.Advice(p, overview),
		Buckets: Buckets, BucketWidth: p.BucketWidth,
	}
	omitted := frames.label("[rare callers]", kindGroup)
	var columns []byte
	columns, document.All = appendTree(nil, all, omitted, maxTreeSize)
	columns, document.BPF = appendTree(columns, inBPF, omitted, maxTreeSize/4)

	sources := newSourceSet(p, options, frames)
	for _, program := range overview.Programs {
		document.Programs = append(document.Programs, describeProgram(p, program, sources.addProgram(program.Loads[0])))
	}
	sources.addUserFunctions()
	document.Frames, document.Rows, document.Sources = frames.frames, frames.rows, sources.functions
	return writePage(w, document, columns, "tree.js", "timeline.js", "source.js", "functions.js", "report.js")
}

func describeProgram(p *profile.Profile, cost *report.ProgramCost, source int) programRow {
	first := cost.Loads[0]
	row := programRow{Name: first.Name, Type: first.Type, Attach: first.Attach(), Owner: first.Owner(), Missed: first.Code == nil, Source: source}
	length := float64(max(p.BucketWidth*Buckets, 1))
	position := func(time uint64) float32 { return float32(min(1, float64(max(time, p.Start)-p.Start)/length)) }
	for _, load := range cost.Loads {
		life := [2]float32{position(load.Loaded), position(cmp.Or(load.Unloaded, 1<<64-1))}
		// Lives that no screen could tell apart are one.
		if last := len(row.Lives) - 1; last >= 0 && life[0] >= row.Lives[last][0] && life[0]-row.Lives[last][1] < 0.001 {
			row.Lives[last][1] = max(row.Lives[last][1], life[1])
		} else {
			row.Lives = append(row.Lives, life)
		}
		row.IDs = append(row.IDs, load.ID)
	}
	return row
}
