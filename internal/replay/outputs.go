package replay

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
)

// outputTable numbers what the samples of tracepoints say. Workers share it.
type outputTable struct {
	events []outputReader // by event
	budget *records.Budget

	mutex sync.Mutex
	ids   map[string]profile.OutputID
	// values counts those of all outputs.
	values int
	// merged counts the samples whose values were given up for the budget.
	merged uint64
}

// outputReader has a printer for each wanted field that an event has.
type outputReader struct {
	fields   []profile.Field
	printers []tracefmt.Printer
	symbols  tracefmt.Symbolizer
}

const (
	// An output's key is its event's index, and then its values, each with an end.
	eventSize = 4
	valueEnd  = "\x00"
	// These are roughly what an output and each of its values take beside their text, here and in a table.
	outputCost = 300
	valueCost  = 32
)

func (r *Recording) newOutputTable(wanted []profile.Field, budget *records.Budget) *outputTable {
	t := &outputTable{budget: budget, ids: map[string]profile.OutputID{}}
	for i, event := range r.Events() {
		reader := outputReader{symbols: r.KernelSymbol}
		for _, field := range wanted {
			if field.IsIn(&event) {
				reader.fields = append(reader.fields, field)
				reader.printers = append(reader.printers, printerOf(r.Format(i), field))
			}
		}
		t.events = append(t.events, reader)
	}
	return t
}

func printerOf(format *tracefmt.Format, field profile.Field) tracefmt.Printer {
	switch {
	case field.Name == "":
		return format.AppendText
	case field.IsRaw:
		return format.Field(field.Name).RawPrinter()
	}
	return format.PrinterOf(format.Field(field.Name))
}

// KernelSymbol names an address in the recorded kernel, for a tracepoint's output.
func (r *Recording) KernelSymbol(addr uint64) (name string, offset uint64) {
	symbol, _ := r.Kernel().Lookup(addr)
	return symbol.Name, addr - symbol.Start
}

// idOf numbers a sample's output. The scratch space is the caller's own.
func (t *outputTable) idOf(s *perfdata.Sample, scratch *[]byte) profile.OutputID {
	// The events that are made from a hardware trace come after the file's.
	if s.Event >= len(t.events) || len(t.events[s.Event].fields) == 0 {
		return 0
	}
	reader := &t.events[s.Event]
	key := binary.LittleEndian.AppendUint32((*scratch)[:0], uint32(s.Event))
	for _, printer := range reader.printers {
		key = printer(key, s.Raw, reader.symbols)
		key = append(key, valueEnd...)
	}
	*scratch = key

	t.mutex.Lock()
	defer t.mutex.Unlock()
	id := t.ids[string(key)]
	if id == 0 && t.budget.IsTight() {
		t.merged++
		key = append(key[:eventSize], strings.Repeat(profile.OutputOverBudget+valueEnd, len(reader.fields))...)
		id = t.ids[string(key)]
	}
	if id == 0 {
		id = t.add(string(key), reader.fields)
	}
	return id
}

func (t *outputTable) add(key string, fields []profile.Field) profile.OutputID {
	t.values += len(fields)
	id := profile.OutputID(len(t.ids) + 1)
	t.ids[key] = id
	t.budget.Spend(outputCost + valueCost*len(fields) + 2*len(key))
	return id
}

func (t *outputTable) fill(p *profile.Profile) {
	p.Outputs = slices.Grow(p.Outputs, len(t.ids))[:len(t.ids)]
	values := make([]string, 0, t.values)
	for key, id := range t.ids {
		fields := t.events[binary.LittleEndian.Uint32([]byte(key[:eventSize]))].fields
		start := len(values)
		rest := strings.TrimSuffix(key[eventSize:], valueEnd)
		for range len(fields) - 1 {
			var value string
			value, rest, _ = strings.Cut(rest, valueEnd)
			values = append(values, value)
		}
		values = append(values, rest)
		p.Outputs[id-1] = profile.Output{Fields: fields, Values: slices.Clip(values[start:])}
	}
	if t.merged > 0 {
		p.Warnings = append(p.Warnings, profile.Notice{Kind: profile.OutputsOverBudget, Count: t.merged})
	}
}
