package endtoend

import (
	"cmp"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/testkit"
)

type kernelAnnotation struct {
	Samples   int
	Notices   []struct{ Kind string }
	Functions []struct {
		DSO, Addr string
		Size      uint64
		Self      int
		Lines     []struct {
			File, Text string
			Line, Self int
			Native     []instruction
		}
	}
}

type instruction struct {
	Addr, Bytes, Text string
	Self              int
}

func (a kernelAnnotation) instructions() (all []instruction) {
	for _, line := range a.Functions[0].Lines {
		all = append(all, line.Native...)
	}
	slices.SortFunc(all, func(x, y instruction) int { return cmp.Compare(x.Addr, y.Addr) })
	return all
}

func (a kernelAnnotation) kinds() (kinds []string) {
	for _, notice := range a.Notices {
		kinds = append(kinds, notice.Kind)
	}
	return kinds
}

var (
	objdumpLine = regexp.MustCompile(`(?m)^ *[[:xdigit:]]+:\t[[:xdigit:] ]+\t([^#\n]*)`)
	targetName  = regexp.MustCompile(` *(<.*>|#.*)$`)
)

// checkAgainstObjdump compares a listing with objdump's of some x86 code, leaving out the names of targets.
func checkAgainstObjdump(t *testing.T, got []instruction, code []byte, flags ...string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "code")
	check(t, os.WriteFile(path, code, 0o600))
	flags = append(flags, "-D", "-z", "-b", "binary", "-m", "i386:x86-64", "--insn-width=16", "--adjust-vma", got[0].Addr)
	listing := testkit.Succeed(t, exec.Command(testkit.NeedTool(t, "objdump"), append(flags, path)...)).Stdout
	want := objdumpLine.FindAllStringSubmatch(listing, -1)
	if len(want) != len(got) {
		t.Fatalf("annotate has %d instructions, and objdump %d:\n%s", len(got), len(want), listing)
	}
	for i, line := range want {
		if text := strings.Join(strings.Fields(line[1]), " "); targetName.ReplaceAllString(got[i].Text, "") != text {
			t.Errorf("at %s annotate has %q, and objdump %q", got[i].Addr, got[i].Text, text)
		}
	}
}

func runningCode(t *testing.T, start string, size uint64) []byte {
	t.Helper()
	addr, err := strconv.ParseUint(start, 0, 64)
	check(t, err)
	core, err := elf.Open("/proc/kcore")
	check(t, err)
	defer core.Close()
	code := make([]byte, size)
	for _, segment := range core.Progs {
		if segment.Type == elf.PT_LOAD && addr-segment.Vaddr < segment.Filesz {
			_, err := segment.ReadAt(code, int64(addr-segment.Vaddr))
			check(t, err)
			return code
		}
	}
	t.Fatalf("/proc/kcore lacks %s", start)
	return nil
}

// A guest has no vmlinux, and annotate never reads /proc/kcore: all is from the recording.
func TestGuestHelperIsAnnotatedFromTheRecording(t *testing.T) {
	testkit.NeedGuest(t)
	const helper = "htab_map_update_elem" // what the verifier makes of the call
	data := record(t, busy(t, "split.o", "split", 15_000)...)
	annotation := testkit.JSON[kernelAnnotation](t, "annotate", "-i", data, "--json", "bpf_map_update_elem")
	function := annotation.Functions[0]
	got := annotation.instructions()
	code := runningCode(t, function.Addr, function.Size)

	self, namedCalls := 0, 0
	listed := ""
	for _, each := range got {
		self += each.Self
		listed += each.Bytes
		if strings.HasSuffix(each.Text, ">") && !strings.Contains(each.Text, "<"+helper) {
			namedCalls++
		}
	}
	if want := selfBySymbol(t, data)[helper]; self != want || function.Self != want || annotation.Samples == 0 {
		t.Errorf("the instructions have %d samples and the function %d, where report has %d", self, function.Self, want)
	}
	if listed != hex.EncodeToString(code) || namedCalls < 3 {
		t.Errorf("with %d named calls, annotate has\n%s\nand the kernel\n%x", namedCalls, listed, code)
	}
	if runtime.GOARCH == "amd64" {
		checkAgainstObjdump(t, got, code)
	}
}

func TestGuestModuleIsAnnotatedAfterItHasGone(t *testing.T) {
	testkit.NeedGuest(t)
	// Every call of dummy_setup is a sample.
	testkit.Succeed(t, exec.Command("modprobe", "dummy"))
	data := filepath.Join(t.TempDir(), "perf.data")
	testkit.RunHotbee(t, "record", "-o", data, "-e", "kprobe:dummy_setup", "--",
		"ip", "link", "add", "name", "annotated", "type", "dummy")
	testkit.Succeed(t, exec.Command("rmmod", "dummy"))
	annotation := testkit.JSON[kernelAnnotation](t, "annotate", "-i", data, "--json", "dummy_setup")
	listing := fmt.Sprint(annotation.instructions())
	// arm64 may reach the kernel's image through a stub, which has no name.
	call := map[string]string{"amd64": "<ether_setup>", "arm64": " bl 0x"}[runtime.GOARCH]
	if annotation.Functions[0].DSO != "[dummy]" || !strings.Contains(listing, call) {
		t.Errorf("want the code of [dummy], which calls ether_setup: %+v", annotation)
	}
	if slices.Contains(annotation.kinds(), "kernel_as_built") {
		t.Error("the code is from the module's file, and not from the recording")
	}
}
