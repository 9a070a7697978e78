// Package tracefmt reads the kernel's descriptions of tracepoints, and with them
// the raw part of a tracepoint's samples.
//
// The authorities are Documentation/trace/events.rst for format files and
// trace-cmd.dat.v6(5) for the container that perf calls tracing data.
package tracefmt

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// HostLongSize is the size of a C long in the kernels that hotbee records on.
const HostLongSize = 8

// Format describes the records of one tracepoint.
type Format struct {
	System string
	Name   string
	ID     uint64  // the config of its perf_event_attr, and its records' common_type
	Fields []Field // the common ones first
	Text   string  // the format file
	print  string  // what follows "print fmt:"
	origin *origin

	compileOnce sync.Once
	pieces      []piece
	printErr    error
}

// origin is what a format shares with the others from its machine.
type origin struct {
	bigEndian bool
	longSize  int
	strings   map[uint64]string // constant strings of the kernel, by address
}

var hostOrigin = &origin{longSize: HostLongSize}

// maxRecord bounds offsets and sizes: the kernel addresses a record with 16 bits.
const maxRecord = 1 << 16

// ParseFormat reads the format file of a tracepoint on a little-endian 64-bit machine.
func ParseFormat(system, text string) (*Format, error) {
	return parseFormat(system, text, hostOrigin)
}

func parseFormat(system, text string, from *origin) (*Format, error) {
	f := &Format{System: system, Text: text, origin: from}
	head, printFormat, _ := strings.Cut(text, "\nprint fmt:")
	f.print = strings.TrimSpace(printFormat)
	hasID := false
	for line := range strings.Lines(head) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		var err error
		value = strings.TrimSpace(value)
		switch key {
		case "name":
			f.Name = value
		case "ID":
			f.ID, err = strconv.ParseUint(value, 10, 64)
			hasID = true
		case "field", "field special":
			var field Field
			field, err = parseField(value, from)
			f.Fields = append(f.Fields, field)
		}
		if err != nil {
			return nil, fmt.Errorf("the format of tracepoint %q has a bad line %q: %w",
				f.FullName(), strings.TrimSpace(line), err)
		}
	}
	if f.Name == "" || !hasID {
		return nil, fmt.Errorf("a tracepoint format of system %q lacks its name or ID", system)
	}
	return f, nil
}

// FullName is the event's name as perf spells it: "sched:sched_switch".
func (f *Format) FullName() string { return f.System + ":" + f.Name }

// Field returns the field of that name, or nil.
func (f *Format) Field(name string) *Field {
	// A tracepoint's own field hides a common one.
	for i := len(f.Fields) - 1; i >= 0; i-- {
		if f.Fields[i].Name == name {
			return &f.Fields[i]
		}
	}
	return nil
}

// OwnFields are the fields other than those that every tracepoint has.
func (f *Format) OwnFields() []Field {
	own := f.Fields
	for len(own) > 0 && strings.HasPrefix(own[0].Name, "common_") {
		own = own[1:]
	}
	return own
}

// parseField reads "char comm[16];	offset:8;	size:16;	signed:0;".
func parseField(line string, from *origin) (Field, error) {
	declaration, properties, _ := strings.Cut(line, ";")
	field := Field{Offset: -1, Size: -1, bigEndian: from.bigEndian}
	for property := range strings.SplitSeq(properties, ";") {
		key, value, _ := strings.Cut(strings.TrimSpace(property), ":")
		n, err := strconv.Atoi(value)
		if err != nil {
			continue
		}
		switch key {
		case "offset":
			field.Offset = n
		case "size":
			field.Size = n
		case "signed":
			field.Signed = n != 0
		}
	}
	if field.Offset < 0 || field.Offset > maxRecord || field.Size < 0 || field.Size > maxRecord {
		return field, errors.New("its offset or size is missing or out of range")
	}
	field.declare(strings.TrimSpace(declaration), from.longSize)
	if field.Name == "" {
		return field, errors.New("the field has no name")
	}
	return field, nil
}
