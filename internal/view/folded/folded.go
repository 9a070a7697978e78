// Package folded writes stacks one to a line, as FlameGraph and speedscope read them.
package folded

import (
	"bufio"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// suffixes are what flamegraph.pl colours by: kernel code and JIT code.
var suffixes = map[profile.Kind]string{profile.KindKernel: "_[k]", profile.KindBPF: "_[j]"}

// Write prints one event's stacks, outermost frame first under the command's name, each with its period.
func Write(w io.Writer, p *profile.Profile, event int32) error {
	names := make([]string, len(p.Functions))
	for i, f := range p.Functions {
		names[i] = ";" + escape(f.Name) + suffixes[f.Object.Kind]
	}
	periods := map[string]uint64{}
	var line []byte
	for i := range p.Samples {
		s := &p.Samples[i]
		if s.Event != event {
			continue
		}
		line = append(line[:0], escape(p.Threads[s.Thread].Comm)...)
		for _, id := range slices.Backward(s.Stack) {
			line = append(line, names[p.Locations[id].Function.Index]...)
		}
		periods[string(line)] += s.Period
	}
	out := bufio.NewWriter(w)
	for _, stack := range slices.Sorted(maps.Keys(periods)) {
		line = strconv.AppendUint(append(append(line[:0], stack...), ' '), periods[stack], 10)
		if _, err := out.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}

// escape keeps a name from splitting a stack or a line. The format has no way to quote.
func escape(name string) string { return strings.ReplaceAll(term.Clean(name), ";", ":") }
