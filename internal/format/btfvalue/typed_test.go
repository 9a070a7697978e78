package btfvalue_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"hotbee/internal/format/btfvalue"
)

func unsigned(size uint32) btf.Type { return &btf.Int{Name: fmt.Sprint("u", 8*size), Size: size} }

// endpoint has 12 bytes.
var endpoint = &btf.Struct{Name: "endpoint", Size: 12, Members: []btf.Member{
	{Name: "ip", Type: unsigned(4)},
	{Name: "port", Type: unsigned(2), Offset: 32},
	{Name: "mac", Type: &btf.Array{Type: unsigned(1), Nelems: 6}, Offset: 48},
}}

// expand spells the first entries of a dump in hex.
func expand(dump string) (string, error) {
	const most = 8
	maps, err := btfvalue.ParseDump([]byte(dump))
	if err != nil || len(maps) == 0 {
		return "", err
	}
	entries, err := maps[0].Encode(btfvalue.New(endpoint, 12), btfvalue.New(unsigned(1), 1), 0)
	var spelled []string
	for _, entry := range entries {
		for each := range entry.All() {
			if len(spelled) == most {
				break
			}
			spelled = append(spelled, fmt.Sprintf("%x=%x", each.Key[:6], each.Values[0]))
		}
	}
	return strings.Join(spelled, " "), err
}

var typedEntries = []struct{ key, value, want string }{
	{`{"ip": "192.0.2.1", "port": "htons(80)", "mac": "02:00:00:00:00:01"}`, `1`, "c00002010050=01"},
	{`{"": {"ip": 1}, "": {"": {"port": 2}}}`, `1`, "010000000200=01"},
	{`{"ip": "10.0.0.255..10.0.1.1"}`, `"7..8"`, "0a0000ff0000=07 0a0001000000=08 0a0001010000=07"},
	{`{"ip": "255..256", "port": "htons(255)..htons(256)"}`, `0`,
		"ff00000000ff=00 ff0000000100=00 0001000000ff=00 000100000100=00"},
	{`{"ip": "::1"}`, `1`, `key.ip: "::1" takes 16 whole bytes`},
	{`{"port": "htons(65536)"}`, `1`, "needs a whole number"},
	{`{"ip": "2..1"}`, `1`, "must rise"},
	{`{"ip": "1..10.0.0.1"}`, `1`, "spelled alike"},
	{`{"ip": "1..2..3"}`, `1`, "needs a whole number"},
	{`{}`, `"1..2"`, "its key needs one too"},
}

func dumpOf(key, value string) string {
	return "\ufeff" + `[{"name": "m", "entries": [{"key": ` + key + `, "value": ` + value + "}]}]\r\n"
}

func TestAddressesAndRanges(t *testing.T) {
	for _, c := range typedEntries {
		got, err := expand(dumpOf(c.key, c.value))
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %s, %v; want %s", c.key, got, err, c.want)
		}
	}
}

func TestHeldFieldsMatchByName(t *testing.T) {
	moved := &btf.Struct{Size: 12, Members: []btf.Member{{Name: "port", Type: unsigned(4), Offset: 64}}}
	held := &btfvalue.Held{Key: btfvalue.New(nil, 1), Value: btfvalue.New(moved, 12)}
	held.Entries = []btfvalue.Entry{{Key: []byte{1}, Values: [][]byte{{8: 9, 11: 0}}}}
	dumped := btfvalue.DumpedMap{Held: held}
	got, err := dumped.Encode(btfvalue.New(unsigned(1), 1), btfvalue.New(endpoint, 12), 0)
	if err != nil || got[0].Values[0][4] != 9 || got[0].Values[0][8] != 0 {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := dumped.Encode(btfvalue.New(unsigned(2), 2), btfvalue.New(endpoint, 12), 0); err == nil {
		t.Error("a key without a type changed its size")
	}
}

func FuzzTypedDump(f *testing.F) {
	for _, c := range typedEntries {
		f.Add(dumpOf(c.key, c.value))
	}
	f.Add(`[{"value": {".bss": [{"a": 1}]}}]`)
	f.Add(`[{"id": 1, "elements": [{"key": "10.0.0.0/8", "value": ["0x01"]}]}]`)
	f.Fuzz(func(_ *testing.T, dump string) { _, _ = expand(dump) })
}
