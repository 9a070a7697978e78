package html

import (
	"cmp"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/loadcost"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/profile"
	"hotbee/internal/view/text"
)

// Buckets is how finely a profile should keep time for the page's timeline.
const Buckets = 120

// Options say what a report shows.
type Options struct {
	Title string
	// Filter is the flags that chose among the samples, or "".
	Filter string
	// Subject, if set, names what the account's filter keeps. Shares are then of that, and not of the whole event.
	Subject string
	// Files gives the source of helpers, and of the hottest user and kernel functions. If it is nil, only BPF has source.
	Files annotate.Files
	// ExactIn, if set, has the only user functions in which the profile tells addresses apart.
	ExactIn func(*profile.Function) bool
	// Runs and Verified are the results in a recording of 'hotbee run' or 'hotbee verify'.
	Runs     []*runcost.TestRun
	Verified []*loadcost.Version
}

type reportDocument struct {
	Title    string   `json:"title"`
	Facts    []string `json:"facts"`
	Command  string   `json:"command"`
	Filter   string   `json:"filter"`
	Subject  string   `json:"subject"`
	Warnings []string `json:"warnings"`
	Panels   []panel  `json:"panels"`
	// The timeline has Buckets of BucketWidth nanoseconds each.
	Buckets     int             `json:"buckets"`
	BucketWidth uint64          `json:"bucketWidth"`
	Events      []eventDocument `json:"events"`
}

// eventDocument is one account.
type eventDocument struct {
	Name      string   `json:"name"`
	IsTime    bool     `json:"isTime"`
	TimeTitle string   `json:"timeTitle"`
	HasWaits  bool     `json:"hasWaits"`
	Unit      unit     `json:"unit"`
	Notes     []string `json:"notes"`
	// Whole is what shares are of. Kept says how much of it passes the filter, unless all does.
	Whole timed  `json:"whole"`
	Kept  string `json:"kept"`
	// Threads are the lanes of the timeline. Without any, there is no timeline.
	Threads []threadRow `json:"threads"`

	OpensOnPrograms bool `json:"opensOnPrograms"`

	Programs []programRow     `json:"programs"`
	Helpers  []helperRow      `json:"helpers"`
	Frames   []frame          `json:"frames"`
	Rows     []functionRow    `json:"rows"`
	Sources  []sourceFunction `json:"sources"`
	// Offset is where the two trees start in the columns.
	Offset int        `json:"offset"`
	All    treeLayout `json:"all"`
	BPF    treeLayout `json:"bpf"`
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

// Report writes the page of an account, and of the other sampled events of its profile under the same filter.
// The profile must have stacks, threads and Buckets, and exact addresses unless the options say where.
func Report(w io.Writer, account *cost.Account, options Options) error {
	p := account.Profile
	const large = 1 << 18
	isLarge := len(p.Samples) > large
	if isLarge {
		// The profile is most of the heap, and stays. As much again in garbage would double the memory.
		defer debug.SetGCPercent(debug.SetGCPercent(50))
	}
	document := &reportDocument{
		Title:       options.Title,
		Facts:       []string{p.Header.Hostname, p.Header.OSRelease, p.Header.Arch},
		Command:     strings.Join(p.Header.CommandLine, " "),
		Filter:      options.Filter,
		Subject:     options.Subject,
		Warnings:    warningsOf(p, options),
		Panels:      resultPanels(options),
		Buckets:     Buckets,
		BucketWidth: p.BucketWidth,
	}
	expanded := account.WithInlinedFrames()
	columns := document.addEvent(nil, account, expanded, options)
	for _, event := range p.SampledEvents()[1:] {
		other := cost.New(p, event, account.Filter())
		otherExpanded := other
		if expanded != account {
			otherExpanded = cost.New(expanded.Profile, event, account.Filter())
		}
		columns = document.addEvent(columns, other, otherExpanded, options)
	}
	if isLarge {
		runtime.GC() // the text can have the memory of the trees
	}
	return writePage(w, document, columns,
		"tree.js", "timeline.js", "source.js", "functions.js", "programs.js", "report.js")
}

// addEvent takes an account and its twin with inlined frames, and appends its trees to the columns.
func (d *reportDocument) addEvent(columns [][]byte, account, expanded *cost.Account, options Options) [][]byte {
	frames := newFrameTable(expanded)
	var all, inBPF treeLayout
	var ofAll, ofBPF [][]byte
	var encoding sync.WaitGroup
	encoding.Go(func() {
		allStacks, bpfStacks := frames.stacks()
		omitted := frames.label("[rare callers]", kindGroup)
		treeSize := roomFor(account, maxTreeSize)
		ofAll, all = encodeTree(allStacks, omitted, treeSize)
		ofBPF, inBPF = encodeTree(bpfStacks, omitted, treeSize/4)
	})

	event := describeEvent(account, options)
	sources := newSourceSet(account, options)
	for i, program := range account.Programs {
		sources.addProgram(program, i)
		event.Programs = append(event.Programs, describeProgram(account.Profile, program))
	}
	if options.Files != nil {
		sources.addOutsideBPF()
	}
	encoding.Wait()

	frames.finish(sources)
	for _, column := range columns {
		event.Offset += len(column)
	}
	event.All, event.BPF = all, inBPF
	event.Frames = frames.frames
	event.Rows = frames.rows
	event.Sources = sources.functions
	d.Events = append(d.Events, event)
	return slices.Concat(columns, ofAll, ofBPF)
}

// describeEvent has all but the stacks, the programs and their source.
func describeEvent(account *cost.Account, options Options) eventDocument {
	event := eventDocument{
		Name:      account.Event.Name,
		IsTime:    account.Event.InNanoseconds(),
		TimeTitle: account.Event.TimeTitle(),
		HasWaits:  account.Event.HasWaits(),
		Unit:      newUnit(account.Event.Unit()),
		Notes:     notesOf(account, options),
		Whole:     wholeOf(account, options),
		Threads:   threadsOf(account),
		Helpers:   helpersOf(account),

		OpensOnPrograms: account.OpensOnPrograms(),
	}
	whole := profile.Weight{Count: account.Event.Samples, Period: account.Event.Period}
	if account.Weight != whole && options.Subject == "" {
		event.Kept = text.Tally(account.Event.Unit(), account.Weight) + " of " + text.Tally(account.Event.Unit(), whole)
	}
	return event
}

// roomFor is an event's part of a limit on the page. Half of it is shared out evenly, and half by samples.
func roomFor(account *cost.Account, limit int) int {
	events := account.Profile.SampledEvents()
	var samples uint64
	for _, event := range events {
		samples += event.Samples
	}
	bySamples := float64(limit) * float64(account.Event.Samples) / float64(max(samples, 1))
	return (limit/len(events) + int(bySamples)) / 2
}

func describeProgram(p *profile.Profile, program *cost.Program) programRow {
	first := program.Loads[0]
	row := programRow{
		Name: first.Name, Type: first.Type, Attach: first.Attach(), Owner: profile.OwnersOf(program.Loads),
		Missed:  profile.WithCode(program.Loads) == nil,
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
