package btfvalue

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
)

// bareEntries reads bpftool's dump of a single map, which is a list of entries and has no name.
func bareEntries(document []byte) (DumpedMap, bool) {
	var entries []DumpedEntry
	if json.Unmarshal(document, &entries) != nil || len(entries) == 0 {
		return DumpedMap{}, false
	}
	lacksValue := func(e DumpedEntry) bool { return e.Value == nil && e.Values == nil && e.InnerMapID == nil }
	dumped := DumpedMap{Entries: entries}
	dumped.liftSection()
	return dumped, !slices.ContainsFunc(entries, lacksValue)
}

// liftSection rewrites how bpftool spells globals without -j: no key, and {".bss": [{"a": 1}, {"b": 2}]}.
func (m *DumpedMap) liftSection() {
	var sections map[string][]map[string]json.RawMessage
	if len(m.Entries) != 1 || m.Entries[0].Key != nil || json.Unmarshal(m.Entries[0].Value, &sections) != nil {
		return
	}
	for name, variables := range sections {
		if len(sections) > 1 || len(name) == 0 || name[0] != '.' {
			return
		}
		merged := map[string]json.RawMessage{}
		for _, variable := range variables {
			maps.Copy(merged, variable)
		}
		m.Name = name
		m.Entries[0].Key = []byte("0")
		m.Entries[0].Value, _ = json.Marshal(merged)
	}
}

// liftAnonymous merges into fields the members that bpftool prints under the name "". An object may have several.
func liftAnonymous(object []byte, fields map[string]json.RawMessage) error {
	if _, ok := fields[""]; !ok {
		return nil
	}
	defer delete(fields, "")
	decoder := json.NewDecoder(bytes.NewReader(object))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		name, _ := decoder.Token()
		var inner json.RawMessage
		err = decoder.Decode(&inner)
		if name != "" || err != nil || inner[0] != '{' {
			continue // an unnamed bitfield is padding
		}
		err = json.Unmarshal(inner, &fields)
		if err == nil {
			err = liftAnonymous(inner, fields)
		}
	}
	return err
}

// InnerID is the ID of the map that an entry of a map of maps holds.
func (d *DumpedEntry) InnerID() (id uint32, ok bool) {
	text := d.Value
	if text == nil {
		text = d.InnerMapID
	}
	if len(text) == 0 {
		return 0, false
	}
	if data, areBytes := plainBytes(text); areBytes && len(data) == 4 {
		return binary.LittleEndian.Uint32(data), true
	}
	err := json.Unmarshal(text, &id)
	return id, err == nil
}
