package inspect_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/format/btfvalue"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/bpftest"
	"hotbee/internal/workflow/inspect"
)

const filler = "fill_with_a_long_name"

func loadFilled(t *testing.T) (*ebpf.CollectionSpec, *ebpf.Collection) {
	t.Helper()
	testkit.NeedRoot(t)
	spec := bpftest.Must(ebpf.LoadCollectionSpec(testkit.CompileBPF(t, "testdata/maps.bpf.c")))(t)
	collection := bpftest.Must(ebpf.NewCollection(spec))(t)
	t.Cleanup(collection.Close)
	bpftest.Must(collection.Programs[filler].Run(&ebpf.RunOptions{Data: make([]byte, 64)}))(t)
	return spec, collection
}

func newMap(t *testing.T, spec ebpf.MapSpec) *ebpf.Map {
	t.Helper()
	testkit.NeedRoot(t)
	m := bpftest.Must(ebpf.NewMap(&spec))(t)
	t.Cleanup(func() { m.Close() })
	return m
}

func mapID(t *testing.T, m *ebpf.Map) string {
	t.Helper()
	id, _ := bpftest.Must(m.Info())(t).ID()
	return strconv.Itoa(int(id))
}

func bpftool[T any](t *testing.T, args ...string) T {
	t.Helper()
	var result T
	output := testkit.Succeed(t, exec.Command(testkit.NeedTool(t, "bpftool"), append([]string{"-j"}, args...)...)).Stdout
	if err := json.Unmarshal([]byte(output), &result); err != nil {
		t.Fatalf("%v in %s", err, output)
	}
	return result
}

func TestProgramMatchesBpftool(t *testing.T) {
	_, collection := loadFilled(t)
	number, _ := bpftest.Must(collection.Programs[filler].Info())(t).ID()
	id := strconv.Itoa(int(number))
	type common struct {
		ID              uint32
		Name, Type, Tag string
		UID             uint32
		GPL             bool     `json:"gpl_compatible"`
		BTFID           uint32   `json:"btf_id"`
		MapIDs          []uint32 `json:"map_ids"`
		LoadedAt        int64    `json:"loaded_at"`
	}
	want := bpftool[struct {
		common
		Translated int `json:"bytes_xlated"`
		Native     int `json:"bytes_jited"`
	}](t, "prog", "show", "id", id)
	got := testkit.JSON[[]struct {
		common
		Insns  int
		Owner  string
		Native int    `json:"jit_size"`
		Hash   string `json:"jit_sha256"`
	}](t, "prog", "show", "id", id, "--json")[0]
	gap := got.LoadedAt/1e9 - want.LoadedAt
	if gap < -2 || gap > 2 || 8*got.Insns != want.Translated || got.Native != want.Native {
		t.Errorf("got %+v, and bpftool says %+v", got, want)
	}
	if !strings.Contains(got.Owner, "("+strconv.Itoa(os.Getpid())+")") {
		t.Errorf("the owner is %q, and not this process", got.Owner)
	}
	got.LoadedAt = want.LoadedAt
	if diff := cmp.Diff(want.common, got.common); diff != "" {
		t.Error(diff)
	}

	// Debian's bpftool cannot dump machine code, so that comes from cilium/ebpf.
	path := filepath.Join(t.TempDir(), "xlated")
	testkit.Succeed(t, exec.Command("bpftool", "prog", "dump", "xlated", "id", id, "file", path))
	native, _ := bpftest.Must(collection.Programs[filler].Info())(t).JitedInsns()
	for form, code := range map[string][]byte{"xlated": testkit.ReadFile(t, path), "jited": native} {
		var listed, sources string
		for _, insn := range testkit.JSON[[]struct {
			Functions []struct {
				Insns []struct{ Bytes, Source string }
			}
		}](t, "prog", "dump", form, id, "--json")[0].Functions[0].Insns {
			listed = listed + insn.Bytes
			sources = sources + insn.Source
		}
		sum := sha256.Sum256(code)
		wrongHash := form == "jited" && got.Hash != hex.EncodeToString(sum[:])
		if listed != hex.EncodeToString(code) || !strings.Contains(sources, "runs++;") || wrongHash {
			t.Errorf("%s: got %s from the lines %q, want %x", form, listed, sources, code)
		}
	}
}

// plain takes a value of bpftool's to hotbee's spelling: bpftool gives bitfields as hex strings.
func plain(t *testing.T, value json.RawMessage) string {
	t.Helper()
	var out bytes.Buffer
	if err := json.Compact(&out, value); err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer(`"0x40"`, "64", `"0x1"`, "1", `"0x3"`, "3").Replace(out.String())
}

func TestMapsMatchBpftool(t *testing.T) {
	spec, collection := loadFilled(t)
	for name, m := range collection.Maps {
		id := mapID(t, m)
		declared := spec.Maps[name]
		want := bpftool[[]struct {
			btfvalue.DumpedEntry
			Formatted btfvalue.DumpedEntry
		}](t, "map", "dump", "id", id)
		dumped := bpftest.Must(btfvalue.ParseDump([]byte(testkit.RunHotbee(t, "map", "dump", id, "--json").Stdout)))(t)[0]
		if dumped.Name != name || len(dumped.Entries) != len(want) {
			t.Fatalf("%s: got %s with %d entries, and bpftool has %d", name, dumped.Name, len(dumped.Entries), len(want))
		}
		raw := btfvalue.DumpedMap{Name: name}
		for i, entry := range want {
			raw.Entries = append(raw.Entries, entry.DumpedEntry)
			got := dumped.Entries[i]
			theirs := entry.Formatted
			// bpftool wraps the variables of a section in objects of their own.
			if name[0] != '.' && entry.Value != nil &&
				(string(got.Key) != plain(t, theirs.Key) || string(got.Value) != plain(t, theirs.Value)) {
				t.Errorf("%s: got %s: %s, and bpftool says %s: %s", name, got.Key, got.Value, theirs.Key, theirs.Value)
			}
		}
		// By the object's types, our JSON must give the bytes that bpftool read.
		key := btfvalue.New(declared.Key, declared.KeySize)
		value := btfvalue.New(declared.Value, declared.ValueSize)
		cpus := len(want[0].Values)
		if name[0] == '.' {
			dumped.Entries[0].Key = raw.Entries[0].Key
		}
		theirBytes := bpftest.Must(raw.Encode(key, value, cpus))(t)
		ourBytes := bpftest.Must(dumped.Encode(key, value, cpus))(t)
		wholly := cmp.AllowUnexported(btfvalue.Entry{})
		if diff := cmp.Diff(theirBytes, ourBytes, wholly); diff != "" {
			t.Errorf("%s (-bpftool +hotbee):\n%s", name, diff)
		}

		theirs := bpftool[struct {
			Type  string
			Key   uint32 `json:"bytes_key"`
			Value uint32 `json:"bytes_value"`
			Max   uint32 `json:"max_entries"`
		}](t, "map", "show", "id", id)
		ours := testkit.JSON[[]struct {
			Type  string
			Key   uint32 `json:"key_size"`
			Value uint32 `json:"value_size"`
			Max   uint32 `json:"max_entries"`
		}](t, "map", "list", id, "--json")[0]
		if ours.Type != theirs.Type || ours.Key != theirs.Key || ours.Value != theirs.Value || ours.Max != theirs.Max {
			t.Errorf("%s: got %+v, and bpftool says %+v", name, ours, theirs)
		}
	}
}

func TestGuestDumpText(t *testing.T) {
	_, collection := loadFilled(t)
	untyped := newMap(t, ebpf.MapSpec{
		Type:       ebpf.LPMTrie,
		KeySize:    5,
		ValueSize:  2,
		MaxEntries: 4,
		Flags:      unix.BPF_F_NO_PREALLOC,
	})
	jumps := newMap(t, ebpf.MapSpec{Type: ebpf.ProgramArray, KeySize: 4, ValueSize: 4, MaxEntries: 4})
	program, _ := bpftest.Must(collection.Programs[filler].Info())(t).ID()
	untypedErr := untyped.Put([]byte{8, 0, 0, 0, 10}, []byte{0xab, 1})
	jumpsErr := jumps.Put(uint32(3), collection.Programs[filler])
	if err := errors.Join(untypedErr, jumpsErr); err != nil {
		t.Fatal(err)
	}
	args := []string{"map", "dump", mapID(t, untyped), mapID(t, jumps)}
	for _, m := range collection.Maps {
		args = append(args, mapID(t, m))
	}
	output := testkit.RunHotbee(t, args...).Stdout
	for _, want := range []string{
		"\n{address: 2130706433, port: 22, protocol: 6}: " +
			"{packets: 9223372036854775808, comm: \"sshd\", verdict: DROPPED, delta: -5, " +
			"ttl: 64, urgent: 1, rest: 3, sizes: [60, 1500]}\n1 entry\n",
		"\n0: {runs: 1, last: {address: 2130706433, port: 22, protocol: 6}}\n",
		"\n3:\n  cpu 0: 0\n", ": 7\n", "\n4 entries\n",
		"\n08 00 00 00 0a: ab 01\n", "\n3: " + strconv.Itoa(int(program)) + "\n1 entry\n",
	} {
		if !strings.Contains(output, want) {
			t.Errorf("%q is not in:\n%s", want, output)
		}
	}
}

// Entries that stay must each come exactly once, across many batches, while others are deleted.
func TestGuestLargeMapIsReadWhileItChanges(t *testing.T) {
	const count, valueSize = 4000, 1000
	m := newMap(t, ebpf.MapSpec{Type: ebpf.Hash, KeySize: 4, ValueSize: valueSize, MaxEntries: count})
	for key := range uint32(count) {
		if err := m.Put(key, binary.NativeEndian.AppendUint32(make([]byte, valueSize-4), key)); err != nil {
			t.Fatal(err)
		}
	}
	seen := make([]int, count)
	err := inspect.Dump([]string{mapID(t, m)}, false, func(contents *inventory.Contents) error {
		return contents.Read(func(key []byte, values [][]byte) error {
			seen[binary.NativeEndian.Uint32(key)]++
			if !bytes.HasSuffix(values[0], key) {
				t.Fatalf("key % x has another's value", key)
			}
			if key[0]%2 == 0 {
				return m.Delete(key)
			}
			return nil
		})
	})
	if err != nil || slices.Min(seen) != 1 || slices.Max(seen) != 1 {
		t.Errorf("entries came from %d to %d times; %v", slices.Min(seen), slices.Max(seen), err)
	}
}

func TestMapsThatCannotBeRead(t *testing.T) {
	for want, spec := range map[string]ebpf.MapSpec{
		"ringbuf map":               {Type: ebpf.RingBuf, MaxEntries: 1 << 16},
		"from their consumer":       {Type: ebpf.Queue, ValueSize: 4, MaxEntries: 4},
		"does not list the entries": {Type: ebpf.PerfEventArray, KeySize: 4, ValueSize: 4, MaxEntries: 1},
	} {
		result := testkit.Run(t, testkit.Command(t, "map", "dump", "--json", mapID(t, newMap(t, spec))))
		if result.Status != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, want) {
			t.Errorf("%v: got %+v", spec.Type, result)
		}
	}
}

func TestGuestPins(t *testing.T) {
	testkit.NeedGuest(t)
	_, collection := loadFilled(t)
	const program, slots = "/sys/fs/bpf/inspect_program", "/sys/fs/bpf/inspect_slots"
	t.Cleanup(func() { _, _ = collection.Programs[filler].Unpin(), collection.Maps["slots"].Unpin() })
	if err := errors.Join(collection.Programs[filler].Pin(program), collection.Maps["slots"].Pin(slots)); err != nil {
		t.Fatal(err)
	}
	programs := bpftest.Must(inspect.Programs(program, false))(t)
	if len(programs.List) != 1 || programs.List[0].Name != filler {
		t.Errorf("got %+v", programs.List)
	}
	maps := bpftest.Must(inspect.Maps(slots))(t)
	if len(maps) != 1 || maps[0].Name != "slots" || len(maps[0].Programs) != 1 {
		t.Errorf("got %+v", maps)
	}
	if _, err := inspect.Maps(program); err == nil || !strings.Contains(err.Error(), "not the pin of a map") {
		t.Errorf("got %v", err)
	}
}
