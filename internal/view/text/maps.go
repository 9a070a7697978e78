package text

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/btfvalue"
	"hotbee/internal/view/term"
)

// MapList prints a row for each map.
func MapList(w io.Writer, style term.Style, maps []inventory.Map) error {
	table := term.Table{Columns: []term.Column{
		{Title: "ID", Right: true}, {Title: "Type"}, {Title: "Name"},
		{Title: "Key", Right: true}, {Title: "Value", Right: true},
		{Title: "Max entries", Right: true}, {Title: "Memory", Right: true}, {Title: "Programs"},
	}}
	for _, m := range maps {
		var users []string
		for _, id := range m.Programs {
			users = append(users, idCell(id))
		}
		name := cmp.Or(m.Name, unknownCell)
		table.Add(idCell(m.ID), bpfprog.MapTypeName(m.Type), name, sizeCell(m.KeySize), sizeCell(m.ValueSize),
			term.Count(m.MaxEntries), sizeCell(m.Memory), strings.Join(users, ", "))
	}
	return table.Write(w, style)
}

// MapDump prints maps as their entries are read.
type MapDump struct {
	out   *bufio.Writer
	style term.Style
	maps  int
}

// NewMapDump prints nothing yet.
func NewMapDump(w io.Writer, style term.Style) *MapDump {
	return &MapDump{out: bufio.NewWriterSize(w, 64<<10), style: style}
}

// Add prints one map. If its first entry cannot be read, it prints nothing.
func (d *MapDump) Add(m *inventory.Contents) error {
	entries := 0
	heading := func() {
		fmt.Fprintf(d.out, "%s%s  %s\n", "\n"[:min(d.maps, 1)], d.style.Bold(cmp.Or(term.Clean(m.Name), unknownCell)),
			d.style.Dim(fmt.Sprintf("%s map %d", bpfprog.MapTypeName(m.Type), m.ID)))
		d.maps++
	}
	var text []byte
	err := m.Read(func(key []byte, values [][]byte) error {
		entries++
		if entries == 1 {
			heading()
		}
		text = append(m.Key.AppendText(text[:0], key), ':')
		if m.CPUs == nil {
			text = d.appendValue(append(text, ' '), m.Value, values[0], "")
		}
		for i, cpu := range m.CPUs {
			text = append(strconv.AppendInt(append(text, "\n  cpu "...), int64(cpu), 10), ": "...)
			text = d.appendValue(text, m.Value, values[i], "  ")
		}
		text = append(text, '\n')
		_, err := d.out.Write(text)
		return err
	})
	if err != nil {
		return err
	}
	if entries == 0 {
		heading()
	}
	_, err = fmt.Fprintln(d.out, d.style.Dim(strings.Replace(term.Plural(entries, "entry"), "ys", "ies", 1)))
	return err
}

// appendValue keeps an entry on one line, for grep, unless a terminal would have to wrap it.
func (d *MapDump) appendValue(text []byte, t *btfvalue.Type, value []byte, indent string) []byte {
	start := len(text)
	text = t.AppendText(text, value)
	width := len(text) - bytes.LastIndexByte(text[:start], '\n')
	if d.style.Width > 0 && width > d.style.Width {
		return t.AppendLines(text[:start], value, indent)
	}
	return text
}

// Close writes what is still buffered.
func (d *MapDump) Close() error { return d.out.Flush() }
