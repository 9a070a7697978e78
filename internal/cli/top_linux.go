package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/activity"
	"hotbee/internal/analysis/report"
	"hotbee/internal/base/signals"
	"hotbee/internal/profile"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
	"hotbee/internal/view/tui"
	"hotbee/internal/workflow/top"
)

type topFlags struct {
	options              top.Options
	iterations           uint
	sort, output, pages  string
	byOwner, stdio, json bool
}

func newTopCommand(a *app) *cobra.Command {
	var f topFlags
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Watch what the host's BPF programs cost, down to the line",
		Example: `  sudo hotbee top                  live; Enter shows a program's hot lines, ? the keys
  sudo hotbee top -n 1             one plain table
  sudo hotbee top -n 1 --by-owner  whose programs cost what
  sudo hotbee top --json -d 10     one line of JSON every 10 seconds`,
		Long: `CPU, Runs/s and ns/run are the kernel's run statistics, which are on only while top
runs. Sampled is measured by a timer. In both, 100% is one busy CPU. A program that was
unloaded during an interval is listed as gone, and its counts are unknown.

With -n, --stdio or --json, or without a terminal, top prints each interval in turn.
Without a terminal it prints one, unless -n, --stdio or --json says otherwise.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(a, cmd) },
	}
	flags := cmd.Flags()
	flags.VarP(newDurationFlag(&f.options.Interval, 2*time.Second), "delay", "d", "the `seconds` between two refreshes")
	flags.Lookup("delay").DefValue = "2"
	flags.UintVarP(&f.iterations, "iterations", "n", 0, "print this `number` of plain tables and stop; 0 never stops")
	flags.Uint64VarP(&f.options.Frequency, "freq", "F", 0,
		"take this many samples a second on each CPU (`HZ`; default 999, and less beyond 16 CPUs)")
	flags.StringVarP(&f.pages, "mmap-pages", "m", "", "give each ring this `SIZE`, as for record")
	flags.StringVarP(&f.sort, "sort", "s", string(activity.ByCPU),
		"sort by this `key`: cpu, runs, time (of one run) or name")
	flags.BoolVar(&f.byOwner, "by-owner", false, "sum the programs of each owner")
	flags.StringVarP(&f.output, "output", "o", "",
		"the `file` for the save key, or for the last interval printed (default top-DATE-TIME.data, and none)")
	declareFiles(cmd, writesRecording, "output")
	flags.BoolVar(&f.stdio, "stdio", false, "print plain tables until interrupted, even on a terminal")
	flags.BoolVar(&f.json, "json", false, "print one line of JSON for each interval")
	return cmd
}

func (f *topFlags) run(a *app, cmd *cobra.Command) error {
	order, err := activity.ParseOrder(f.sort)
	if err != nil {
		return usageError(err)
	}
	// An interval's samples stay in memory, which is what bounds it.
	if delay := f.options.Interval.Seconds(); delay < 0.1 || delay > 300 {
		const advice = "for longer, use 'hotbee record -a --bpf-stats'"
		return usageError(fmt.Errorf("-d takes 0.1 to 300 seconds, not %v; %s", delay, advice))
	}
	if cmd.Flags().Changed("freq") && f.options.Frequency == 0 {
		return usageError(errors.New("-F takes a positive number of samples a second"))
	}
	f.options.RingPages, _, err = parseRingPages(f.pages)
	if err != nil {
		return usageError(err)
	}
	plain := f.stdio || f.json || cmd.Flags().Changed("iterations")
	interactive := !plain && tui.Possible(a.stdin, a.stdout)
	if interactive {
		f.options.First = 500 * time.Millisecond
	} else if !plain {
		f.iterations = 1
	}
	f.options.CommandLine = os.Args

	ctx, stop := signals.Context(cmd.Context())
	defer stop()
	watch, err := top.Start(f.options)
	if err != nil {
		return err
	}
	if interactive {
		err = f.show(ctx, a, watch, order)
	} else {
		err = f.print(ctx, a, watch, order)
	}
	if closeErr := watch.Close(); err == nil {
		return closeErr
	}
	return err
}

func (f *topFlags) show(ctx context.Context, a *app, watch *top.Watch, order activity.Order) error {
	var saved []string
	err := tui.Top(ctx, a.stdin, a.stdout, tui.TopOptions{
		Next: watch.Next, Order: order, ByOwner: f.byOwner,
		Save: func(interval *activity.Interval) (string, error) {
			path, err := top.Save(f.output, interval)
			if err == nil && !slices.Contains(saved, path) {
				saved = append(saved, path)
			}
			return path, err
		},
	})
	for _, path := range saved {
		a.note("saved " + path)
	}
	return err
}

func (f *topFlags) print(ctx context.Context, a *app, watch *top.Watch, order activity.Order) error {
	var last *activity.Interval
	var told []profile.Notice
	for n := uint(0); f.iterations == 0 || n < f.iterations; n++ {
		interval, err := watch.Next(ctx)
		if ctx.Err() != nil {
			break
		} else if err != nil {
			return err
		}
		last = interval
		if f.json {
			err = jsonview.Top(a.stdout, interval, order)
		} else {
			if n > 0 {
				fmt.Fprintln(a.stdout)
			}
			err = text.Top(a.stdout, term.StyleOf(a.stdout), interval, order, f.byOwner)
			told = tellNews(a, interval, told)
		}
		if err != nil {
			return err
		}
	}
	if f.output == "" {
		return nil
	} else if last == nil {
		return fmt.Errorf("%s was not written: top was interrupted before the end of its first interval", f.output)
	}
	_, err := top.Save(f.output, last)
	return err
}

// tellNews prints an interval's notes and warnings, less those that the one before had, and returns them all.
func tellNews(a *app, interval *activity.Interval, told []profile.Notice) []profile.Notice {
	news := func(notices []profile.Notice) []profile.Notice {
		return slices.DeleteFunc(slices.Clone(notices), func(notice profile.Notice) bool {
			return slices.ContainsFunc(told, notice.Repeats)
		})
	}
	// The remedies for these are --object and --call-graph, which top does not have.
	needsFlag := func(notice profile.Notice) bool {
		return notice.Kind == profile.NoInlinedCalls || notice.Kind == profile.NoFramePointers
	}
	advice := slices.DeleteFunc(report.Advice(interval.Account), needsFlag)
	warnings := interval.Account.Profile.Warnings
	a.advise(news(advice))
	a.warn(news(warnings))
	return slices.Concat(advice, warnings)
}
