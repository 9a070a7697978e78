package perfevent

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"hotbee/internal/format/perfdata"
)

// oldKernel answers as perf_copy_attr does in a kernel whose last attr flag is newestFlag,
// and whose read formats end before ReadLost.
func oldKernel(newestFlag perfdata.AttrFlags, maxPrecise int) OpenFunc {
	return func(attr *perfdata.Attr, _, _, _ int) (int, error) {
		switch {
		case attr.Flags >= newestFlag<<1, attr.ReadFormat >= perfdata.ReadLost, attr.Config == 0xbad:
			return -1, unix.EINVAL
		case attr.Precise() > maxPrecise:
			return -1, unix.EOPNOTSUPP
		}
		return 42, nil
	}
}

const everyKernelsFlags = perfdata.FlagMmap2 | perfdata.FlagUseClockID | perfdata.FlagSampleIDAll

func modernAttr() perfdata.Attr {
	return perfdata.Attr{
		Flags:      everyKernelsFlags | perfdata.FlagKsymbol | perfdata.FlagBPFEvent | perfdata.FlagBuildID,
		ReadFormat: perfdata.ReadID | perfdata.ReadLost, ClockID: 1,
	}
}

func missingNames(o *Opener) (names []string) {
	for _, feature := range o.Missing() {
		names = append(names, feature.Name)
	}
	return names
}

func TestFeaturesAreGivenUpNewestFirst(t *testing.T) {
	for release, c := range map[string]struct {
		newestFlag perfdata.AttrFlags
		missing    []string
	}{
		"4.19 and 5.0": {perfdata.FlagNamespaces, []string{"read_format lost", "build_id", "bpf_event", "ksymbol"}},
		"5.4":          {perfdata.FlagAuxOutput, []string{"read_format lost", "build_id"}},
		"5.15":         {perfdata.FlagSigtrap, []string{"read_format lost"}},
	} {
		var attempts []string
		o := &Opener{Kernel: oldKernel(c.newestFlag, 0), Log: func(line string) { attempts = append(attempts, line) }}
		for range 2 {
			attr := modernAttr()
			fd, err := o.Open(Request{Name: "cycles", Attr: &attr})
			if fd != 42 || attr.Flags&everyKernelsFlags != everyKernelsFlags {
				t.Fatalf("%s: opened %d with %+v: %v", release, fd, attr, err)
			}
		}
		if got := missingNames(o); !slices.Equal(got, c.missing) {
			t.Errorf("%s: gave up %q, want %q", release, got, c.missing)
		}
		// The second event is opened at the first attempt.
		success := "without " + c.missing[len(c.missing)-1] + ": ok"
		if len(attempts) != len(c.missing)+2 || !strings.HasSuffix(attempts[len(c.missing)], success) {
			t.Errorf("%s: attempts:\n%s", release, strings.Join(attempts, "\n"))
		}
	}
}

func TestAnInvalidEventCostsNoFeature(t *testing.T) {
	o, attr := &Opener{Kernel: oldKernel(perfdata.FlagSigtrap, 0)}, modernAttr()
	attr.Config = 0xbad
	before := attr
	if _, err := o.Open(Request{Attr: &attr}); !errors.Is(err, unix.EINVAL) || attr != before || len(o.Missing()) > 0 {
		t.Errorf("error %v, attr %+v, missing %q", err, attr, missingNames(o))
	}
}

func TestPrecisionFallsOnlyWhereAllowed(t *testing.T) {
	o, attr := &Opener{Kernel: oldKernel(perfdata.FlagNamespaces, 1)}, modernAttr()
	attr.SetPrecise(3)
	if _, err := o.Open(Request{Attr: &attr}); !errors.Is(err, unix.EOPNOTSUPP) {
		t.Errorf("a fixed precision gave %v", err)
	}
	if _, err := o.Open(Request{Attr: &attr, AnyPrecision: true}); err != nil || attr.Precise() != 1 {
		t.Errorf("precision %d, want 1: %v", attr.Precise(), err)
	}
}

func TestDrainJoinsRecordsThatWrap(t *testing.T) {
	ring := &Ring{Control: &unix.PerfEventMmapPage{Data_tail: 21, Data_head: 27}, Data: []byte("def--abc")}
	if got := ring.Drain([]byte(">")); string(got) != ">abcdef" || ring.Control.Data_tail != 27 || ring.Drain(nil) != nil {
		t.Errorf("drained %q up to %d", got, ring.Control.Data_tail)
	}
}
