package cli

import (
	"errors"
	"fmt"
	"os/user"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"hotbee/internal/symbols/buildcache"
	"hotbee/internal/workflow/record"
)

// samplingFlags are perf's flags for what is sampled when, and for what each sample holds.
type samplingFlags struct {
	fields                       record.Fields
	clock, delay, user, maxSize  string
	cgroups                      []string
	allUser, allKernel, switches bool
	noCache, noBuildIDs          bool
}

func (f *samplingFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.user, "uid", "u", "", "sample the running processes of this `USER`, by name or number")
	flags.StringArrayVarP(&f.cgroups, "cgroup", "G", nil,
		"with -a or -C, sample only this `CGROUP` and those below it; a list has one for each event")
	flags.BoolVar(&f.allUser, "all-user", false, "sample in user mode only, as :u does")
	flags.BoolVar(&f.allKernel, "all-kernel", false, "sample in the kernel only, as :k does")
	flags.StringVarP(&f.delay, "delay", "D", "", "start to sample after this `TIME`, in milliseconds or with a unit")
	flags.StringVar(&f.maxSize, "max-size", "", "stop once this `SIZE` has been written, such as 100M")
	flags.StringVarP(&f.clock, "clockid", "k", "",
		"take times from this `CLOCK`: monotonic (the default), monotonic_raw, realtime, boottime or tai")
	flags.BoolVarP(&f.fields.Data, "data", "d", false, "record each sample's data address, and the mappings of data")
	flags.BoolVarP(&f.fields.Raw, "raw-samples", "R", false, "record the raw data of all events, not only of tracepoints")
	flags.BoolVarP(&f.fields.Period, "period", "P", false, "record each sample's period, even with -c")
	flags.BoolVar(&f.switches, "switch-events", false, "record context switches, for 'script --show-switch-events'")
	flags.BoolVarP(&f.noCache, "no-buildid-cache", "N", false, "do not copy the sampled binaries to ~/.debug")
	flags.BoolVarP(&f.noBuildIDs, "no-buildid", "B", false, "record no build IDs of user code; implies -N")
	addStandingFlag(cmd, "timestamp", "T", "record each sample's time, which hotbee always does")
	addStandingFlag(cmd, "sample-cpu", "", "record each sample's CPU, which hotbee always does")
}

// addStandingFlag adds a flag of perf's that asks for what hotbee does anyway.
func addStandingFlag(cmd *cobra.Command, name, letter, usage string) {
	cmd.Flags().BoolFuncP(name, letter, usage, func(value string) error {
		if value != "true" {
			return errors.New("it cannot be switched off")
		}
		return nil
	})
}

func (f *samplingFlags) apply(options *record.Options) (err error) {
	options.Fields = f.fields
	options.Switches = f.switches
	options.Clock = f.clock
	options.NoBuildIDs = f.noBuildIDs
	if folders := buildcache.Folders(); len(folders) > 0 && !f.noCache && !f.noBuildIDs {
		options.BuildIDCache = folders[0]
	}
	if f.clock != "" {
		if err := record.CheckClock(f.clock); err != nil {
			return fmt.Errorf("-k: %w", err)
		}
	}
	switch {
	case f.allUser && f.allKernel:
		return errors.New("--all-user and --all-kernel cannot go together")
	case f.allUser:
		options.Level = record.UserLevel
	case f.allKernel:
		options.Level = record.KernelLevel
	}
	for _, list := range f.cgroups {
		options.Target.Cgroups = append(options.Target.Cgroups, strings.Split(list, ",")...)
	}
	if len(f.cgroups) > 0 && strings.Join(options.Target.Cgroups, "") == "" {
		return errors.New("-G needs the name of a cgroup")
	}
	if f.maxSize != "" {
		size, ok := parseByteSize(f.maxSize)
		if !ok {
			return fmt.Errorf("--max-size takes a size with B, K, M or G, such as 100M, not %q", f.maxSize)
		}
		options.MaxBytes = size
	}
	options.Target.UID, err = parseUser(f.user)
	if err != nil {
		return err
	}
	options.Delay, err = parseDelay(f.delay)
	return err
}

// parseUser gives nil for no text.
func parseUser(text string) (uid *uint32, err error) {
	if text == "" {
		return uid, nil
	}
	digits := text
	if account, err := user.Lookup(text); err == nil {
		digits = account.Uid
	}
	number, err := strconv.ParseUint(digits, 10, 32)
	if err != nil {
		return nil, fmt.Errorf("-u: /etc/passwd has no user %q; give the number that 'id -u' prints", text)
	}
	return new(uint32(number)), nil
}
