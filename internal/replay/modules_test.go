package replay_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"hotbee/internal/format/elffile"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/testkit"
)

func TestModulesAreNotNamedByAnotherBootsList(t *testing.T) {
	testkit.NeedLinux(t)
	dir := t.TempDir()
	module, list := filepath.Join(dir, "with-file.ko"), filepath.Join(dir, "kallsyms")
	compile := exec.Command(testkit.NeedTool(t, "gcc"), "-r", "-nostdlib", "-Wl,--build-id", "-o", module, "-xc", "-")
	compile.Stdin = bytes.NewReader([]byte("int from_file(int x) { return x + 1; }"))
	testkit.Succeed(t, compile)
	id, err := elffile.ReadBuildID(module)
	if err != nil {
		t.Fatal(err)
	}
	const symbols = "ffffffff81000000 T _text\nffffffffc0010000 t stale [with_file]\n" +
		"ffffffffc0020000 t from_list [listed]\nffffffffc0030000 t stranger [other]\n"
	if err := os.WriteFile(list, []byte(symbols), 0o600); err != nil {
		t.Fatal(err)
	}

	attr := perfdata.Attr{Type: 1, SamplePeriod: 1, SampleType: perfdata.SampleIP | perfdata.SampleTID}
	var file bytes.Buffer
	w, err := perfdata.NewPipeWriter(&file, []perfdata.Event{{Attr: attr, IDs: []uint64{1}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range []perfdata.Mmap{
		{Start: 0xffffffffc0010000, Path: module, BuildID: id},
		{Start: 0xffffffffc0020000, Path: "/lib/modules/0.1/listed.ko"},
		{Start: 0xffffffffc0030000, Path: "/lib/modules/0.1/moved.ko"},
	} {
		m.Misc = perfdata.ModeKernel
		m.Pid = -1
		m.Length = 0x1000
		sample := perfdata.Sample{Misc: perfdata.ModeKernel, IP: m.Start + 1}
		w.Write(sample.Append(m.Append(nil, &attr), &attr))
	}
	if err := w.Finish(nil, nil); err != nil {
		t.Fatal(err)
	}

	recording, err := replay.OpenBytes("modules", file.Bytes(), replay.Options{Symbols: binaries.Options{Kallsyms: list}})
	if err != nil {
		t.Fatal(err)
	}
	defer recording.Close()
	p, err := recording.Profile(replay.Query{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range p.Functions {
		got = append(got, f.Object.Name+" "+f.Symbol)
	}
	slices.Sort(got)
	if want := []string{"[listed] from_list", "[moved] ", "[with_file] from_file"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
