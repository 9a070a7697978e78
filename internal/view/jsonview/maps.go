package jsonview

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
)

type describedMap struct {
	ID         uint32  `json:"id"`
	Name       *string `json:"name"`
	Type       string  `json:"type"`
	KeySize    uint32  `json:"key_size"`
	ValueSize  uint32  `json:"value_size"`
	MaxEntries uint32  `json:"max_entries"`
	Flags      uint32  `json:"flags"`
	BTFID      *uint32 `json:"btf_id"`
}

func describeMap(m annex.Map) describedMap {
	return describedMap{
		ID:         m.ID,
		Name:       Known(m.Name),
		Type:       bpfprog.MapTypeName(m.Type),
		KeySize:    m.KeySize,
		ValueSize:  m.ValueSize,
		MaxEntries: m.MaxEntries,
		Flags:      m.Flags,
		BTFID:      Known(m.BTFID),
	}
}

type listedMap struct {
	describedMap
	Memory  *uint64  `json:"memory"`
	Frozen  bool     `json:"frozen"`
	ProgIDs []uint32 `json:"prog_ids"`
}

// MapList prints a list of maps.
func MapList(w io.Writer, maps []inventory.Map) error {
	list := make([]listedMap, len(maps))
	for i, m := range maps {
		list[i] = listedMap{describeMap(m.Map), Known(m.Memory), m.Frozen, List(m.Programs)}
	}
	return Write(w, list)
}

// MapDump prints a list of maps as their entries are read, one entry a line. btfvalue.ParseDump reads it.
type MapDump struct {
	out    *bufio.Writer
	maps   int
	broken bool
}

// NewMapDump prints nothing yet.
func NewMapDump(w io.Writer) *MapDump { return &MapDump{out: bufio.NewWriterSize(w, 64<<10)} }

// Add prints one map. If its first entry cannot be read, it prints nothing.
// After a later failure the list stays open, so that no reader takes it for whole.
func (d *MapDump) Add(m *inventory.Contents) error {
	heading, err := json.Marshal(describeMap(m.Map.Map))
	if err != nil {
		return err
	}
	text := append([]byte{"[,"[min(d.maps, 1)], '\n'}, bytes.TrimSuffix(escapeControls(heading), []byte("}"))...)
	text = append(text, `,"entries":[`...)
	first := true
	err = m.Read(func(key []byte, values [][]byte) error {
		if !first {
			text = append(text, ',')
		}
		text = appendEntry(text, m, key, values)
		_, err := d.out.Write(text)
		text = text[:0]
		first = false
		return err
	})
	if err != nil {
		d.broken = d.broken || !first
		return err
	}
	d.maps++
	_, err = d.out.Write(append(text, "\n]}"...))
	return err
}

func appendEntry(text []byte, m *inventory.Contents, key []byte, values [][]byte) []byte {
	text = m.Key.AppendJSON(append(text, "\n  {\"key\":"...), key)
	if m.TailCalls != nil {
		name, _ := json.Marshal(m.TailCalls[binary.LittleEndian.Uint32(values[0])])
		text = append(text, `,"program":`...)
		text = append(text, escapeControls(name)...)
	}
	if m.CPUs == nil {
		return append(m.Value.AppendJSON(append(text, `,"value":`...), values[0]), '}')
	}
	text = append(text, `,"values":[`...)
	for i, cpu := range m.CPUs {
		text = strconv.AppendInt(append(append(text, ","[:min(i, 1)]...), `{"cpu":`...), int64(cpu), 10)
		text = append(m.Value.AppendJSON(append(text, `,"value":`...), values[i]), '}')
	}
	return append(text, "]}"...)
}

// Close ends the list.
func (d *MapDump) Close() error {
	if d.maps > 0 && !d.broken {
		fmt.Fprint(d.out, "\n]\n")
	}
	return d.out.Flush()
}
