package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"hotbee/internal/base/duration"
)

// statHabits are perf stat's flags for what is counted when, and for the form of plain counts.
type statHabits struct {
	delay, timeout             string
	perfJSON, grouped, appends bool
}

func (h *statHabits) register(cmd *cobra.Command, f *statFlags) {
	flags := cmd.Flags()
	flags.CountVarP(&f.options.Detail, "detailed", "d",
		"count the data caches too; -dd adds code and TLBs, -ddd prefetches")
	flags.BoolVarP(&f.options.NoDefaults, "null", "n", false, "count none of the default events, and only take the time")
	flags.StringVarP(&h.delay, "delay", "D", "", "start to count after this `TIME`, in milliseconds or with a unit")
	flags.StringVar(&h.timeout, "timeout", "", "the same as --duration, with a bare `TIME` in milliseconds")
	flags.IntVar(&f.options.MaxIntervals, "interval-count", 0, "stop counting after `N` intervals of -I")
	flags.BoolVarP(&h.perfJSON, "json-output", "j", false, "print a line of JSON for each event, with perf's fields")
	flags.BoolVarP(&h.grouped, "big-num", "B", false, "print counts with thousands' separators, which is the default")
	flags.BoolVar(&f.view.Ungrouped, "no-big-num", false, "print plain counts without them")
	flags.BoolVar(&h.appends, "append", false, "add to the file of -o, and keep what it has")
}

// apply follows the reading of the other flags.
func (h *statHabits) apply(f *statFlags) (err error) {
	o := &f.options
	o.Delay, err = parseDelay(h.delay)
	if err != nil {
		return err
	}
	if h.timeout != "" {
		o.Duration, err = duration.Parse(h.timeout, time.Millisecond)
		if err != nil || o.Duration <= 0 {
			return fmt.Errorf("--timeout takes a time such as 500 (ms) or 2s, not %q", h.timeout)
		}
	}
	return h.check(f)
}

func (h *statHabits) check(f *statFlags) error {
	o := &f.options
	isPerCall := len(o.Funcs)+len(o.Programs) > 0
	isForPrograms := f.json || h.perfJSON || f.separator != ""
	switch {
	case h.timeout != "" && f.duration != "":
		return errors.New("--timeout and --duration both set the end; give one")
	case o.MaxIntervals < 0 || o.MaxIntervals > 0 && o.Interval == 0:
		return errors.New("--interval-count takes a positive number, and needs -I")
	case h.appends && f.output == "":
		return errors.New("--append needs -o")
	case h.perfJSON && (f.json || f.separator != ""):
		return errors.New("-j, --json and -x each choose the form of the result; give one")
	case h.grouped && (isForPrograms || f.view.Ungrouped):
		return errors.New("-B cannot go with -x, -j, --json or --no-big-num")
	case isPerCall && h.perfJSON:
		return errors.New("-j has no fields for --func or --prog; use --json")
	case isPerCall && f.view.Ungrouped && !isForPrograms:
		return errors.New("--no-big-num is for plain counts; with --func or --prog, use -x")
	case isPerCall && (o.Detail > 0 || o.NoDefaults):
		return errors.New("-d and -n are for plain counts; with --func or --prog, name the events with -e")
	case o.NoDefaults && len(f.events) == 0 && o.Events.Needed():
		return errors.New("with -n, a filter needs an -e before it")
	case o.NoDefaults && len(f.events)+o.Detail == 0 && (h.perfJSON || f.separator != "" || o.Interval > 0):
		return errors.New("-n leaves -x, -j and -I nothing to print; add -e duration_time")
	}
	return nil
}
