package text

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/term"
)

// Header prints what a recording says of itself, with each BPF program and BTF object.
func Header(w io.Writer, r *replay.Recording) error {
	var out bytes.Buffer
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&out, "# %s : %s\n", label, term.Clean(value))
		}
	}
	h := &r.File.Header
	if h.Clock != nil {
		line("captured on", time.Unix(0, int64(h.Clock.WallTime)).UTC().Format("2006-01-02 15:04:05 MST"))
	}
	line("hostname", h.Hostname)
	line("os release", h.OSRelease)
	line("recorder version", h.Version)
	line("arch", h.Arch)
	if h.CPUs != 0 {
		line("nrcpus online", fmt.Sprint(h.CPUsOnline))
		line("nrcpus avail", fmt.Sprint(h.CPUs))
	}
	line("cpudesc", h.CPUDesc)
	line("cpuid", h.CPUID)
	if h.MemoryKB != 0 {
		line("total memory", fmt.Sprintf("%d kB", h.MemoryKB))
	}
	line("cmdline", strings.Join(h.CommandLine, " "))
	for i := range r.File.Events {
		line("event", describeEvent(&r.File.Events[i]))
	}
	for _, group := range h.Groups {
		line("group", fmt.Sprintf("%s, %s from number %d", group.Name, term.Plural(group.Length, "event"), group.Leader))
	}
	for _, program := range r.Loads() {
		writeProgramHeader(&out, program)
	}
	for _, object := range r.BTF() {
		fmt.Fprintf(&out, "# btf info of id %d: %s, %s, for %s\n", object.ID,
			term.Bytes(len(object.Data)), term.Plural(object.TypeCount(), "type"), term.Plural(len(object.Loads), "program"))
	}
	_, err := w.Write(out.Bytes())
	return err
}

func describeEvent(event *perfdata.Event) string {
	attr := &event.Attr
	return fmt.Sprintf("name = %s, type = %d, config = %#x, %s = %d, sample_type = %#x",
		event.Name, attr.Type, attr.Config, rateName(attr), attr.SamplePeriod, uint64(attr.SampleType))
}

func writeProgramHeader(out *bytes.Buffer, program *profile.Load) {
	kind := cmp.Or(program.Type, "unknown")
	fmt.Fprintf(out, "# bpf_prog_info %d: %s, type %s, tag %s", program.ID, term.Clean(program.Name), kind, program.Tag)
	if program.Code == nil {
		out.WriteString(", code missed\n")
		return
	}
	if program.Code.BTF != nil {
		fmt.Fprintf(out, ", btf %d", program.Code.BTF.ID)
	}
	out.WriteString("\n")
	for i, function := range program.Code.Funcs {
		symbol := term.Clean(function.Symbol())
		fmt.Fprintf(out, "#   sub_prog %d: %s addr %#x size %d\n", i, symbol, function.Addr, function.Size)
	}
}

// Stats prints the number of records of each type, and of samples of each event, as perf does.
func Stats(w io.Writer, r *replay.Recording, p *profile.Profile) error {
	var out bytes.Buffer
	var total uint64
	for _, count := range r.Counts {
		total += count
	}
	fmt.Fprintf(&out, "\nAggregated stats:\n%16s events: %10d\n", "TOTAL", total)
	for _, kind := range slices.Sorted(maps.Keys(r.Counts)) {
		percent := 100 * float64(r.Counts[kind]) / float64(total)
		fmt.Fprintf(&out, "%16s events: %10d  (%4.1f%%)\n", r.TypeName(kind), r.Counts[kind], percent)
	}
	for _, event := range p.Events {
		if event.Samples > 0 {
			fmt.Fprintf(&out, "%s stats:\n%16s events: %10d\n", term.Clean(event.Name), "SAMPLE", event.Samples)
		}
	}
	out.WriteString("Losses:\n")
	fmt.Fprintf(&out, "%23s: %10d\n", "lost samples", p.Losses.Samples)
	if p.Losses.Mappings > 0 {
		fmt.Fprintf(&out, "%23s: %10d\n", "lost mappings", p.Losses.Mappings)
	}
	fmt.Fprintf(&out, "%23s: %10d\n", "throttles", p.Losses.Throttles)
	fmt.Fprintf(&out, "%23s: %10d of %d\n", "missed programs", p.Losses.Programs, len(p.Programs))
	_, err := w.Write(out.Bytes())
	return err
}
