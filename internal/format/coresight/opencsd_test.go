package coresight_test

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/format/coresight"
	"hotbee/internal/format/isa"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/tracetest"
)

const traceID = 0x10

// The files that describe a machine to OpenCSD.
const (
	snapshotINI = `[snapshot]
version=1.0
[device_list]
device0=cpu.ini
device1=unit.ini
[trace]
metadata=trace.ini
`
	cpuINI = `[device]
name=cpu
class=core
type=%s
[regs]
[dump1]
file=code.bin
address=%#x
`
	unitINI = `[device]
name=unit
class=trace_source
type=%s
[regs]
TRCCONFIGR=%#x
TRCTRACEIDR=%#x
TRCIDR0=%#x
TRCIDR1=0x4100f433
TRCIDR2=%#x
TRCIDR8=%#x
TRCDEVARCH=0x47715a13
`
	traceINI = `[trace_buffers]
buffers=b
[b]
name=sink
file=trace.bin
format=coresight
[source_buffers]
unit=sink
[core_trace_sources]
cpu=unit
`
)

// openCSD lists frames with OpenCSD's trc_pkt_lister, which reads a folder that describes the machine.
func openCSD(t *testing.T, config coresight.Config, frames []byte, p *tracetest.Program, flags ...string) string {
	tool, folder := testkit.NeedTool(t, "trc_pkt_lister"), t.TempDir()
	core, unit := "Cortex-A53", "ETM4"
	if config.ETE {
		core, unit = "ARM-AA64", "ETE"
	}
	for name, text := range map[string]string{
		"trace.bin":    string(frames),
		"code.bin":     string(p.Code),
		"snapshot.ini": snapshotINI,
		"cpu.ini":      fmt.Sprintf(cpuINI, core, p.Base),
		"unit.ini":     fmt.Sprintf(unitINI, unit, config.ConfigR, traceID, config.IDR0, config.IDR2, config.IDR8),
		"trace.ini":    traceINI,
	} {
		tracetest.WriteFile(t, folder, name, []byte(text))
	}
	cmd := exec.Command(tool, append(flags, "-ss_dir", folder, "-logstdout")...)
	cmd.Dir = folder // it writes trc_pkt_lister.ppl wherever it runs
	return testkit.Succeed(t, cmd).Stdout
}

var (
	listedPacket = regexp.MustCompile(`(?m)\s(I_\w+) : (.*)$`)
	listedValue  = regexp.MustCompile(`Addr=0x\w+|CID=0x\w+|VMID=0x\w+|AArch\d+|EL\d|; [EN]+$|val = 0x\w+|CC=0x\w+`)
)

// checkPackets compares each packet's name, and the addresses, contexts, atoms and times in it.
func checkPackets(t *testing.T, config coresight.Config, frames []byte) (count int) {
	t.Helper()
	trace, _ := io.ReadAll(coresight.NewDeformatter(bytes.NewReader(frames), coresight.NoID, traceID))
	trace = trace[bytes.Index(trace, coresight.SyncPattern):]
	parser := coresight.Parser{Config: &config}
	var p coresight.Packet
	listing := openCSD(t, config, frames, &tracetest.Program{Code: make([]byte, 4)})
	for _, listed := range listedPacket.FindAllStringSubmatch(listing, -1) {
		if listed[1] == "I_NOT_SYNC" || listed[1] == "I_INCOMPLETE_EOT" {
			continue
		}
		size, err := parser.Parse(trace, &p)
		trace = trace[size:]
		count++
		// OpenCSD 1.3 misspells one name.
		if err != nil || p.Name() != strings.Replace(listed[1], "_SCR_", "_SRC_", 1) {
			t.Fatalf("packet %d is %v (%v), and OpenCSD has %s", count, &p, err, listed[0])
		}
		for _, value := range listedValue.FindAllString(listed[2], -1) {
			if !strings.Contains(p.String()+" ", strings.TrimPrefix(strings.TrimPrefix(value, ";"), "val =")+" ") {
				t.Fatalf("packet %d is %v, and OpenCSD has %s", count, &p, listed[0])
			}
		}
	}
	if _, err := parser.Parse(trace, &p); err == nil || count == 0 {
		t.Errorf("after %d packets, OpenCSD has no more, and we have %v", count, &p)
	}
	return count
}

func format(trace []byte) []byte {
	var f coresight.Formatter
	f.Write(traceID, trace)
	return f.Flush()
}

func TestHardwarePacketsAgreeWithOpenCSD(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testkit.Corpus(t), "RICSecLab+coresight-decoder/*/*/cstrace.bin"))
	count := 0
	for _, path := range paths {
		count += checkPackets(t, coresight.Config{ConfigR: 0xc1, IDR0: 0x28000ea1, IDR2: 0x488}, testkit.ReadFile(t, path))
	}
	t.Logf("%d packets in %d traces", count, len(paths))
	if count == 0 {
		t.Error("the corpus has no ETM trace")
	}
}

// Each header that we take is followed by random bytes, of which it keeps as many as we think it has.
func TestEveryHeaderAgreesWithOpenCSD(t *testing.T) {
	const hasQ, commitsApart = 3 << 15, 1 << 29
	for _, config := range []coresight.Config{
		{ConfigR: 0x8d1, IDR0: 0x08000ea1 | hasQ, IDR2: 0x10001088, IDR8: 32},
		{ConfigR: 0x8d1, IDR0: 0x08000ea1 | hasQ | commitsApart, IDR2: 0x10000488, ETE: true},
	} {
		random, e := tracetest.Seeded(1), coresight.NewEncoder(config)
		e.Sync()
		e.Context(1, 1)
		for round := range 20 * 256 {
			packet := []byte{byte(round)}
			for range 24 {
				packet = append(packet, byte(random.Uint32()))
			}
			var p coresight.Packet
			size, err := (&coresight.Parser{Config: &config}).Parse(packet, &p)
			switch {
			// OpenCSD 1.3 is older than some packets, takes the rare contexts differently,
			// and allows a cycle count no more than its size.
			case err != nil, p.Kind == coresight.Instrumentation, p.Kind == coresight.TraceInfo:
			case p.Kind == coresight.Exception && p.Value&7 == 0:
			case p.Context.Changed && (!p.Context.Is64 || p.Context.Level == 3 || !p.Context.NonSecure), p.Cycles >= 1<<20:
			case config.ETE && p.Kind == coresight.ExceptionReturn:
			case !config.ETE && (p.Kind >= coresight.TransactionStart || p.Kind == coresight.TimestampMarker):
			default:
				e.Raw(packet[:size]...)
			}
		}
		checkPackets(t, config, format(e.Data))
	}
}

var listedRange = regexp.MustCompile(`exec range=0x(\w+):\[0x(\w+)\]`)

// The simulated CPU is worth testing with only if an independent decoder reads it alike.
func TestOpenCSDFollowsTheSimulatedCPU(t *testing.T) {
	for seed := range uint64(8) {
		random := tracetest.Seeded(seed)
		p := tracetest.NewProgram(random, isa.ARM64, base)
		cpu := tracetest.CoreSight{
			Tracing:    tracetest.Tracing{Syncs: 100, Interrupts: 100, CompressReturns: seed&1 != 0},
			ETE:        seed&2 != 0,
			Speculates: seed&4 != 0,
		}
		// OpenCSD 1.3 forgets the return stack before a source address.
		cpu.CompressReturns = cpu.CompressReturns && !cpu.ETE
		trace, want := cpu.Trace(random, p.Run(random, 5000))
		var got []uint64
		listing := openCSD(t, cpu.Config(), format(trace), p, "-decode_only")
		for _, listed := range listedRange.FindAllStringSubmatch(listing, -1) {
			start, _ := strconv.ParseUint(listed[1], 16, 64)
			for end, _ := strconv.ParseUint(listed[2], 16, 64); start < end; start += 4 {
				got = append(got, start)
			}
		}
		if diff := tracetest.Difference(got, want); diff != "" {
			t.Errorf("seed %d: %s", seed, diff)
		}
	}
}
