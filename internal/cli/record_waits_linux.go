package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"hotbee/internal/base/duration"
	"hotbee/internal/workflow/record"
	"hotbee/internal/workflow/waiting"
)

// waitFlags ask for the time that threads spend off the CPU.
type waitFlags struct {
	request   waiting.Request
	threshold string
}

func (f *waitFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.request.Beside, "off-cpu", false,
		"also record for how long each stack waits, as the event offcpu-time; makes cpu-clock the default event")
	flags.StringVar(&f.threshold, "off-cpu-thresh", "",
		"sum the waits that are shorter than this `TIME`, in milliseconds or with a unit (default 100ms)")
}

func (f *waitFlags) apply(options *record.Options) (err error) {
	isWanted := f.request.IsWanted(options.Events)
	switch {
	case !isWanted && f.threshold != "":
		return errors.New("--off-cpu-thresh needs --off-cpu")
	case !isWanted:
		return nil
	case f.threshold == "":
		f.request.LongWait = waiting.DefaultLongWait
	default:
		f.request.LongWait, err = duration.Parse(f.threshold, time.Millisecond)
		if err != nil || f.request.LongWait < 0 {
			return fmt.Errorf("--off-cpu-thresh takes a time such as 50 or 200us, not %q", f.threshold)
		}
	}
	return waiting.Check(&options.Target)
}
