package main

import (
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"hotbee/internal/testkit"
	"hotbee/internal/testkit/tracetest"
)

const traceFolder = "testdata/traces/"

func TestTracesGiveTheTrueAddresses(t *testing.T) {
	decompressor, err := zstd.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer decompressor.Close()
	for _, name := range []string{"pt-bpf", "etm-bpf"} {
		want, err := decompressor.DecodeAll(testkit.ReadFile(t, traceFolder+name+".ips.zst"), nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, suffix := range []string{".perf.data", ".poked.perf.data"} {
			got := testkit.Succeed(t, testkit.Command(t, "script", "-i", traceFolder+name+suffix, "--itrace=i1i", "-F", "ip"))
			diff := tracetest.Difference(tracetest.ParseAddresses(t, got.Stdout), tracetest.ParseAddresses(t, string(want)))
			if diff != "" || got.Stderr != "" {
				t.Errorf("%s%s: %s %s", name, suffix, diff, got.Stderr)
			}
		}
	}
}

func TestTracePrintsAsPerfDoes(t *testing.T) {
	perf := testkit.NeedTool(t, "perf")
	for _, args := range [][]string{
		{"--itrace=b", "-F", "comm,tid,cpu,time,flags,ip,addr,sym,symoff,dso", "--ns"},
		{"--itrace=c", "-F", "ip,addr"},
		{"--itrace=r", "-F", "ip,addr"},
		{"--itrace=i97i", "-F", "period,ip,sym,insn,insnlen"},
	} {
		args = append([]string{"script", "-f", "-i", traceFolder + "pt-bpf.poked.perf.data"}, args...)
		got := strings.Split(testkit.Succeed(t, testkit.Command(t, args...)).Stdout, "\n")
		want := strings.Split(testkit.Succeed(t, exec.Command(perf, args...)).Stdout, "\n")
		for i := range max(len(got), len(want)) {
			if i == min(len(got), len(want)) || got[i] != want[i] {
				t.Fatalf("%v: line %d is %q, and perf's is %q", args, i, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
			}
		}
	}
}

// The traced binaries are in the tests folder of github.com/RICSecLab/coresight-decoder.
var etmBinaries = flag.String("etm-binaries", "",
	"the `folder` that has fib/ and branches/, with the binaries of the corpus's ETM traces")

func TestHardwareETMFlowsAsInPerf(t *testing.T) {
	if *etmBinaries == "" {
		t.Skip("the traced binaries are not part of the corpus; name their folder with -etm-binaries")
	}
	perf := testkit.NeedTool(t, "perf")
	for _, name := range []string{"fib1", "fib2", "branches1", "branches2"} {
		args := []string{
			"script", "-f", "-i", filepath.Join(testkit.Corpus(t), "wrapped", "etm-"+name+".perf.data"),
			"--symfs", filepath.Join(*etmBinaries, name[:len(name)-1]), "--itrace=i1i", "-F", "ip",
		}
		got := tracetest.ParseAddresses(t, testkit.Succeed(t, testkit.Command(t, args...)).Stdout)
		want := tracetest.ParseAddresses(t, testkit.Succeed(t, exec.Command(perf, args...)).Stdout)
		if diff := tracetest.Difference(got, want); diff != "" || len(got) == 0 {
			t.Errorf("%s has %d instructions: %s", name, len(got), diff)
		}
	}
}
