package btfvalue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// DumpedMap is one map of what 'hotbee map dump --json' prints.
type DumpedMap struct {
	Name    string        `json:"name"`
	Entries []DumpedEntry `json:"entries"`
}

// DumpedEntry has either one value, or values for some CPUs.
type DumpedEntry struct {
	Key    json.RawMessage `json:"key"`
	Value  json.RawMessage `json:"value"`
	Values []struct {
		CPU   *int            `json:"cpu"`
		Value json.RawMessage `json:"value"`
	} `json:"values"`
}

const dumpShape = `[{"name": "my_map", "entries": [{"key": 1, "value": 2}]}]`

// ParseDump reads a list of maps, or a single map, or several of either one after another.
func ParseDump(data []byte) ([]DumpedMap, error) {
	var dumped []DumpedMap
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			before := data[:min(int(syntax.Offset), len(data))]
			line := 1 + bytes.Count(before, []byte("\n"))
			return nil, fmt.Errorf("line %d is not JSON: %w", line, err)
		}
		switch {
		case errors.Is(err, io.EOF) && decoder.InputOffset() > 0:
			return dumped, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it is empty, and should look like " + dumpShape)
		case err != nil:
			return nil, errors.New("its JSON is cut short")
		case document[0] == '{':
			document = slices.Concat([]byte("["), document, []byte("]"))
		}
		var list []DumpedMap
		isIncomplete := func(m DumpedMap) bool { return m.Name == "" || m.Entries == nil }
		if json.Unmarshal(document, &list) != nil || slices.ContainsFunc(list, isIncomplete) {
			return nil, errors.New("it is not what 'hotbee map dump --json' prints, which looks like " + dumpShape)
		}
		dumped = append(dumped, list...)
	}
}

// Matches reports whether this is the map that an object declares under a name. The kernel
// keeps 15 characters of a name, and libbpf puts the object's name before that of a section.
func (m *DumpedMap) Matches(declared string) bool {
	const kernelLimit = 15
	isCutShort := len(m.Name) == kernelLimit && strings.HasPrefix(declared, m.Name)
	isSection := strings.HasPrefix(declared, ".") && strings.HasSuffix(m.Name, declared) &&
		strings.IndexByte(m.Name, '.') == len(m.Name)-len(declared)
	return m.Name == declared || isCutShort || isSection
}

// Entry is a key with its value, or with a value for each CPU.
type Entry struct {
	Key    []byte
	Values [][]byte
}

// Encode turns the entries into bytes. cpus is 0 unless the map is per-CPU, and then a single "value" goes to all CPUs.
func (m *DumpedMap) Encode(key, value *Type, cpus int) ([]Entry, error) {
	entries := make([]Entry, len(m.Entries))
	for i, dumped := range m.Entries {
		var err error
		entries[i].Key, err = encodePart("key", key, dumped.Key)
		if err == nil {
			entries[i].Values, err = dumped.values(value, cpus)
		}
		if err != nil {
			return nil, fmt.Errorf("map %s, entry %d: %w", m.Name, i+1, err)
		}
	}
	return entries, nil
}

func encodePart(name string, t *Type, text json.RawMessage) ([]byte, error) {
	switch {
	case t.size == 0 && text == nil: // queues and stacks have no keys
		return nil, nil
	case text == nil:
		return nil, fmt.Errorf("it has no %q", name)
	}
	data, err := t.Encode(text)
	return data, within(name, err)
}

func (d *DumpedEntry) values(t *Type, cpus int) ([][]byte, error) {
	if d.Values == nil {
		value, err := encodePart("value", t, d.Value)
		return slices.Repeat([][]byte{value}, max(cpus, 1)), err
	}
	if cpus == 0 || d.Value != nil {
		return nil, errors.New(`"values" is for per-CPU maps, in place of "value"`)
	}
	zero := make([]byte, t.size)
	values := slices.Repeat([][]byte{zero}, cpus)
	for i, item := range d.Values {
		value, err := encodePart(fmt.Sprintf("values[%d].value", i), t, item.Value)
		switch {
		case err != nil:
			return nil, err
		case item.CPU == nil || *item.CPU < 0:
			return nil, fmt.Errorf(`values[%d] needs a "cpu"`, i)
		case *item.CPU < cpus:
			values[*item.CPU] = value
		case !bytes.Equal(value, zero):
			return nil, fmt.Errorf(`it has a value for CPU %d, and this machine has %d; give one "value" for all CPUs instead`,
				*item.CPU, cpus)
		}
	}
	return values, nil
}
