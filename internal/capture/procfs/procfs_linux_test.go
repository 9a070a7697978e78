package procfs

import (
	"bytes"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"hotbee/internal/format/elffile"
	"hotbee/internal/format/perfdata"
)

func TestParseMapping(t *testing.T) {
	for line, want := range map[string]perfdata.Mmap{
		"1000-3000 r-xp 00002000 fe:01 77       /my dir/a b (deleted)\n": {
			Misc: perfdata.ModeUser, Start: 0x1000, Length: 0x2000, FileOffset: 0x2000, Major: 0xfe, Minor: 1, Inode: 77,
			Prot: unix.PROT_READ | unix.PROT_EXEC, Flags: unix.MAP_PRIVATE, Path: "/my dir/a b (deleted)",
		},
		"1000-2000 -w-s 00000000 00:00 0 \n": {
			Misc: perfdata.ModeUser | perfdata.MiscMmapData, Start: 0x1000, Length: 0x1000,
			Prot: unix.PROT_WRITE, Flags: unix.MAP_SHARED, Path: "//anon",
		},
	} {
		if got, ok := parseMapping(line); !ok || !cmp.Equal(got, want) {
			t.Errorf("%q: %s", line, cmp.Diff(want, got))
		}
	}
	for _, line := range []string{"", "1000-2000 r-x 0 00:00 0", "1000 r-xp 0 00:00 0"} {
		if _, ok := parseMapping(line); ok {
			t.Errorf("%q was accepted", line)
		}
	}
}

func TestModulesWithHiddenAddressesAreLeftOut(t *testing.T) {
	got := parseModules("dummy 16384 0 - Live 0xffffffffc0001000 (E)\ntun 61440 2 vhost,x, Live 0x0000000000000000\n")
	if want := []Module{{"dummy", 0xffffffffc0001000, 16384}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOwnProcessIsDescribed(t *testing.T) {
	attr := perfdata.Attr{Flags: perfdata.FlagSampleIDAll, SampleType: perfdata.SampleTID | perfdata.SampleTime}
	records, err := new(Describer).AppendProcess(nil, os.Getpid(), &attr)
	if err != nil {
		t.Fatal(err)
	}
	path, _ := os.Executable()
	buildID, _ := elffile.ReadBuildID(path)
	code, decoder := uint64(reflect.ValueOf(Threads).Pointer()), perfdata.NewDecoder([]perfdata.Event{{Attr: attr}})
	threads, mapped := 0, false
	for _, record := range perfdata.Records(records) {
		if record.Type == perfdata.RecordComm {
			threads++
		} else if m, _ := decoder.Mmap(record); code-m.Start < m.Length {
			mapped = m.Path == path && bytes.Equal(m.BuildID, buildID) && m.Origin.Time == 0
		}
	}
	if threads < 2 || !mapped {
		t.Errorf("%d threads; this function's mapping found: %v", threads, mapped)
	}
}
