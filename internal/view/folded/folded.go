// Package folded writes stacks one to a line, as FlameGraph and speedscope read them.
package folded

import (
	"bufio"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// suffixes are what flamegraph.pl colours by: kernel code and JIT code.
var suffixes = map[profile.Kind]string{profile.KindKernel: "_[k]", profile.KindBPF: "_[j]"}

// Write prints an account's stacks, outermost frame first under the command's name, each with its period.
// Inlined functions are frames like any other, and so is the state in which a thread waited.
func Write(w io.Writer, account *cost.Account) error {
	account = account.WithInlinedFrames()
	p := account.Profile
	names := make([]string, len(p.Functions))
	for i, f := range p.Functions {
		names[i] = ";" + escape(f.Label()) + suffixes[f.Object.Kind]
	}
	periods := map[string]uint64{}
	var line []byte
	for _, entry := range account.Entries {
		line = append(line[:0], escape(p.Threads[entry.Thread].Comm)...)
		for _, id := range slices.Backward(entry.Stack) {
			line = append(line, names[p.Locations[id].Function.Index]...)
		}
		if state := p.Threads[entry.Thread].State.Frame(); state != "" {
			line = append(append(line, ';'), state...)
		}
		periods[string(line)] += entry.Period
	}
	out := bufio.NewWriter(w)
	for _, stack := range slices.Sorted(maps.Keys(periods)) {
		line = append(line[:0], stack...)
		line = append(line, ' ')
		line = strconv.AppendUint(line, periods[stack], 10)
		if _, err := out.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}

// escape keeps a name from splitting a stack or a line. The format has no way to quote.
func escape(name string) string { return strings.ReplaceAll(term.Clean(name), ";", ":") }
