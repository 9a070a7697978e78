package html

import (
	"cmp"
	"io"
	"strings"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
)

// Buckets is how finely a profile should keep time for the page's timeline.
const Buckets = 120

// Options say what a report shows.
type Options struct {
	Title string
	// Files gives the source of helpers, and of the hottest user and kernel functions. If it is nil, only BPF has source.
	Files annotate.Files
}

type reportDocument struct {
	Title     string   `json:"title"`
	Facts     []string `json:"facts"`
	Command   string   `json:"command"`
	Event     string   `json:"event"`
	IsTime    bool     `json:"isTime"`
	TimeTitle string   `json:"timeTitle"`
	HasWaits  bool     `json:"hasWaits"`
	Unit      unit     `json:"unit"`
	Warnings  []string `json:"warnings"`
	Notes     []string `json:"notes"`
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

// unit has the page's words for what the event is counted in.
type unit struct {
	Title string `json:"title"`
	Noun  string `json:"noun"`
	Full  string `json:"full"`
	// IsExact says that periods are the count.
	IsExact bool `json:"isExact"`
}

func newUnit(u profile.Unit) unit {
	return unit{Title: u.Title(), Noun: u.Noun, Full: u.Full, IsExact: u.IsExact()}
}

type programRow struct {
	Name   string   `json:"name"`
	IDs    []uint32 `json:"ids"`
	Type   string   `json:"type"`
	Attach string   `json:"attach"`
	Owner  string   `json:"owner"`
	Missed bool     `json:"missed"`
	Source int      `json:"source"` // of its hottest function, or -1
	// Runs and PerRun, in nanoseconds, are null unless runs were counted. Counted says that the
	// program's cost is the kernel's count, and Unsampled is the period that this adds to its samples'.
	Runs      *uint64  `json:"runs"`
	PerRun    *float64 `json:"perRun"`
	Counted   bool     `json:"counted"`
	Unsampled uint64   `json:"unsampled"`
	// Apart says that its cost has no share of the recording.
	Apart bool `json:"apart"`
	// Lives are spans of the timeline, from 0 to 1.
	Lives [][2]float32 `json:"lives"`
}

// Report writes the page of an account whose profile has stacks, exact addresses and Buckets.
func Report(w io.Writer, account *cost.Account, options Options) error {
	p := account.Profile
	document := &reportDocument{
		Title:       options.Title,
		Facts:       []string{p.Header.Hostname, p.Header.OSRelease, p.Header.Arch},
		Command:     strings.Join(p.Header.CommandLine, " "),
		Event:       account.Event.Name,
		IsTime:      account.Event.InNanoseconds(),
		TimeTitle:   account.Event.TimeTitle(),
		HasWaits:    account.Event.HasWaits(),
		Unit:        newUnit(account.Event.Unit()),
		Warnings:    sentence.All(p.Warnings),
		Notes:       sentence.All(report.Advice(account)),
		Buckets:     Buckets,
		BucketWidth: p.BucketWidth,
	}
	frames := newFrameTable(account.WithInlinedFrames())
	var all, inBPF []stack
	for _, entry := range frames.Entries {
		whole, part := frames.add(entry)
		isWait := p.Threads[entry.Thread].State != profile.Running
		all = append(all, stack{whole, entry.Bucket, entry.Weight(), isWait})
		if part != nil {
			inBPF = append(inBPF, stack{part, entry.Bucket, entry.Weight(), false})
		}
	}
	omitted := frames.label("[rare callers]", kindGroup)
	var columns []byte
	columns, document.All = appendTree(nil, all, omitted, maxTreeSize)
	columns, document.BPF = appendTree(columns, inBPF, omitted, maxTreeSize/4)

	sources := newSourceSet(account, options.Files)
	for i, program := range account.Programs {
		document.Programs = append(document.Programs, describeProgram(p, program, sources.addProgram(program, i)))
	}
	if options.Files != nil {
		sources.addOutsideBPF(frames.rows)
	}
	frames.finish(sources.find)
	document.Frames = frames.frames
	document.Rows = frames.rows
	document.Sources = sources.functions
	return writePage(w, document, columns, "tree.js", "timeline.js", "source.js", "functions.js", "report.js")
}

func describeProgram(p *profile.Profile, program *cost.Program, source int) programRow {
	first := program.Loads[0]
	row := programRow{
		Name: first.Name, Type: first.Type, Attach: first.Attach(), Owner: profile.OwnersOf(program.Loads),
		Missed: profile.WithCode(program.Loads) == nil, Source: source,
		Counted: program.Basis == cost.Counted, Unsampled: program.Missed, Apart: program.Apart,
	}
	if ns, known := program.PerRun(); known {
		row.Runs = &program.Runs
		row.PerRun = &ns
	}
	length := float64(max(p.BucketWidth*Buckets, 1))
	position := func(time uint64) float32 { return float32(min(1, float64(max(time, p.Start)-p.Start)/length)) }
	for _, load := range program.Loads {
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
