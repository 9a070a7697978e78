package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"hotbee/internal/workflow/record"
)

// traceFlags are record's flags for hardware traces.
type traceFlags struct {
	snapshot string
	kcore    bool
	filters  []string
}

// register comes after addFilterFlags, whose --filter it shares.
func (f *traceFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.snapshot, "snapshot", "S", "",
		"keep only the newest `BYTES` of a hardware trace, on SIGUSR2 and at the end")
	flags.Lookup("snapshot").NoOptDefVal = "all"
	flags.BoolVar(&f.kcore, "kcore", false, "save the kernel's code too, which makes the output a folder")
	filter := flags.Lookup("filter")
	filter.Usage += "; after a hardware trace, an address filter"
	filter.Value = &addressFilterFlag{filter.Value, cmd, f}
}

type flagValue interface {
	String() string
	Set(text string) error
	Type() string
}

// addressFilterFlag takes the --filter that follows a hardware trace, and passes on the others.
type addressFilterFlag struct {
	flagValue
	cmd   *cobra.Command
	flags *traceFlags
}

func (v *addressFilterFlag) Set(text string) error {
	if events, _ := v.cmd.Flags().GetStringArray("event"); len(events) > 0 && record.IsTrace(events[len(events)-1]) {
		v.flags.filters = append(v.flags.filters, text)
		return nil
	}
	return v.flagValue.Set(text)
}

func (f *traceFlags) apply(options *record.Options) error {
	if f.kcore {
		options.Kcore = "/proc/kcore"
	}
	trace := &options.Trace
	trace.Filter = strings.Join(f.filters, ",")
	trace.Snapshot = f.snapshot != ""
	// perf's e asks for a snapshot at the end, which is always taken.
	text := strings.TrimPrefix(f.snapshot, "e")
	if text == "" || text == "all" {
		return nil
	}
	size, err := strconv.ParseInt(text, 0, 32)
	if bytes, ok := parseByteSize(text); ok {
		size = bytes
		err = nil
	}
	if err != nil || size <= 0 || size > 1<<30 {
		return fmt.Errorf("--snapshot takes a size such as 128K, up to 1G, not %q", f.snapshot)
	}
	trace.SnapshotBytes = int(size)
	return nil
}
