package script

import (
	"io"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/term"
)

// Options say what to print.
type Options struct {
	Fields Choice
	Query  replay.Query
	Filter profile.Filter
	// Records are the kernel's records to show besides samples.
	Records []perfdata.RecordType
	// HideStacks prints only the sampled instruction, and MaxStack, if not 0, bounds the frames.
	HideStacks  bool
	MaxStack    int
	Inline      bool
	Nanoseconds bool
	Times       Times
	// FullPaths gives source files with their folders.
	FullPaths bool
	// Files gives the text of lines outside BPF, for the field srccode.
	Files annotate.Files
	// JSON prints one object a line, with all that is known, in place of text.
	JSON bool
}

// layout is how one event's samples are printed.
type layout struct {
	fields Fields
	name   string // padded to the longest
	stacks bool
	format *tracefmt.Format
}

// Write prints a recording's events in the order of time, and returns the warnings that a reader must see.
func Write(w io.Writer, r *replay.Recording, options Options) ([]profile.Notice, error) {
	layouts, err := options.prepare(r, r.File.Events)
	if err != nil {
		return nil, err
	}
	var last *printer
	warnings, err := r.Stream(w, options.Query, options.Records, func() replay.Printer {
		next := newPrinter(r, &options, layouts)
		if last != nil && options.Query.InOrder {
			next.memory = last.memory
		}
		last = next
		return next
	})
	if err == nil && r.IsFollowed() {
		err = options.Filter.CheckPrograms(r.Loads())
	}
	return warnings, err
}

// prepare lays out events, of which the file's own come first, and adds to the query what that needs.
func (options *Options) prepare(r *replay.Recording, events []perfdata.Event) ([]layout, error) {
	if err := options.Fields.check(events); err != nil {
		return nil, err
	}
	// The programs of a stream may be yet to come.
	if err := options.Filter.CheckPrograms(r.Loads()); err != nil && !r.IsFollowed() {
		return nil, err
	}
	width := 0
	for i := range events {
		width = max(width, len(term.Clean(events[i].Name)))
	}
	query := &options.Query
	query.Stacks = query.Stacks || options.JSON || options.Fields.Has(Program)
	query.UserLines = options.Inline || options.Fields.Has(SourceLine|SourceCode)
	query.InOrder = options.Times != Absolute || options.Fields.Has(SourceCode)
	query.WholeFunctions = true
	layouts := make([]layout, len(events))
	for i := range events {
		attr := &events[i].Attr
		layouts[i] = layout{
			fields: options.Fields.of(&events[i]), name: string(appendRight(nil, term.Clean(events[i].Name), width)),
			stacks: !options.HideStacks && attr.SampleType&perfdata.SampleCallchain != 0,
		}
		if i < len(r.File.Events) {
			layouts[i].format = r.Format(i)
		}
		layouts[i].stacks = layouts[i].stacks && (layouts[i].fields&IP != 0 || options.JSON)
		query.Stacks = query.Stacks || layouts[i].stacks
	}
	return layouts, nil
}

func newPrinter(r *replay.Recording, options *Options, layouts []layout) *printer {
	return &printer{
		recording: r, options: options, layouts: layouts, unwound: r.CopiesStacks(),
		loads:  options.Filter.ChooseLoads(r.Loads()),
		memory: memory{sources: newSourceTexts(options.Files), lastLine: map[int32]profile.SourceLine{}},
	}
}

// printer renders events on one core.
type printer struct {
	recording *replay.Recording
	options   *Options
	layouts   []layout
	// texts has the cleaned names of each location's function, by LocationID.
	texts   []functionText
	unwound bool
	scratch []byte
	// last goes by thread, since their samples take turns.
	last   [16]lastStack
	starts []int
	loads  profile.LoadSet
	memory
}

// memory is what a printer knows of the events before. It needs the query to be InOrder.
type memory struct {
	sources  *sourceTexts
	origin   timeOrigin
	lastLine map[int32]profile.SourceLine // by thread
}

// Append implements replay.Printer.
func (p *printer) Append(out []byte, e *replay.Event) ([]byte, error) {
	filter := &p.options.Filter
	switch {
	case !filter.KeepsThread(&profile.Thread{Pid: e.Origin.Pid, Tid: e.Origin.Tid, Comm: e.Comm}):
		return out, nil
	case e.Sample == nil:
		return p.appendRecord(out, e)
	case filter.ChoosesFunctions() && !filter.KeepsLocation(e.Leaf.Location):
		return out, nil
	case filter.ChoosesPrograms() && !p.loads.Keeps(e.Charge().Load):
		return out, nil
	case p.options.JSON:
		return p.appendJSONSample(out, e)
	}
	return p.appendSample(out, e), nil
}
