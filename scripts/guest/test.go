package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"hotbee/internal/testkit/artifact"
	"hotbee/internal/testkit/guest"
)

// class is the kind of machine that a test asks for by the start of its name.
type class struct {
	prefix string
	cpus   int
	pmu    bool
	debian bool
	perf   bool
}

var classes = []class{
	{prefix: "TestGuestDebian", cpus: 1, debian: true},
	{prefix: "TestGuestSMP", cpus: 2},
	{prefix: "TestGuestPMU", cpus: 1, pmu: true},
	{prefix: "TestGuestPerf", cpus: 1, perf: true},
	{prefix: "TestGuest", cpus: 1},
}

func classOf(test string) class {
	return classes[slices.IndexFunc(classes, func(c class) bool { return strings.HasPrefix(test, c.prefix) })]
}

// counterTests names the tests that the newest 6.12 runs unless it is asked for
// by name: counters are where it differs from the oldest.
var counterTests = regexp.MustCompile(`PMU|Stat|Count`)

type testOptions struct {
	kernels []string
	run     string
	deb     string
	verbose bool
	jobs    int
	limit   time.Duration
}

func newTestCommand() *cobra.Command {
	var o testOptions
	cmd := &cobra.Command{
		Use:   "test [flags] [PACKAGE...]",
		Short: "Run the tests named TestGuest... in each guest",
		RunE: func(cmd *cobra.Command, packages []string) error {
			if len(packages) == 0 {
				packages = []string{"./..."}
			}
			scratch, err := os.MkdirTemp("", "hotbee-guest-tests-")
			if err != nil {
				return err
			}
			return errors.Join(o.test(cmd.Context(), packages, scratch), os.RemoveAll(scratch))
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&o.kernels, "kernel", "k", nil, "the kernels (default all)")
	flags.StringVar(&o.run, "run", "", "only tests that match, as for go test")
	flags.StringVar(&o.deb, "deb", "", "run the tests named TestGuestDebian... instead, which install this package")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "show the console as it runs, one guest at a time")
	flags.IntVarP(&o.jobs, "jobs", "j", runtime.NumCPU(), "how many guests run at once")
	flags.DurationVar(&o.limit, "timeout", 15*time.Minute, "power a guest off after this long")
	return cmd
}

func (o testOptions) test(ctx context.Context, packages []string, scratch string) error {
	machines, err := o.plan(packages, scratch)
	if err != nil {
		return err
	}
	if len(machines) == 0 {
		return errors.New("no guest test matches")
	}
	if o.verbose || o.jobs < 1 {
		o.jobs = 1
	}
	slots := make(chan struct{}, o.jobs)
	var (
		running  sync.WaitGroup
		printing sync.Mutex
		total    tally
	)
	for _, machine := range machines {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			var console strings.Builder
			machine.Console = &console
			if o.verbose {
				machine.Console = io.MultiWriter(&console, os.Stdout)
			}
			start := time.Now()
			err := boot(ctx, machine, o.limit)
			printing.Lock()
			defer printing.Unlock()
			total.add(report(os.Stdout, describe(machine), console.String(), time.Since(start), err))
		})
	}
	running.Wait()
	fmt.Printf("guests: %s\n", total)
	if total.failed > 0 {
		return errors.New("tests failed")
	}
	return nil
}

func describe(m guest.Machine) string {
	release, _ := m.Kernel.Release() // a failure to fetch is the boot's error too
	switch {
	case m.Debian:
		release += ", systemd"
	case m.PMU:
		release += ", PMU"
	case m.CPUs > 1:
		release += fmt.Sprintf(", %d CPUs", m.CPUs)
	}
	return fmt.Sprintf("%s (%s)", m.Kernel.Name, release)
}

// plan builds the tests, and returns a machine for each kernel and class that has any.
func (o testOptions) plan(packages []string, scratch string) ([]guest.Machine, error) {
	top, subtests, _ := strings.Cut(o.run, "/")
	match, err := regexp.Compile(top)
	if err != nil {
		return nil, err
	}
	names := o.kernels
	if names == nil && o.deb != "" {
		names = []string{"6.1-" + runtime.GOARCH} // Debian 12's own
	}
	var kernels []guest.Kernel
	for _, name := range names {
		kernel, err := guest.Find(name)
		if err != nil {
			return nil, err
		}
		kernels = append(kernels, kernel)
	}
	if kernels == nil {
		kernels = guest.Kernels
	}
	suites := map[string]suite{}
	var machines []guest.Machine
	for _, c := range slices.Backward(classes) { // the longest first
		for _, kernel := range kernels {
			if c.pmu && kernel.Arch != "arm64" || c.debian != (o.deb != "") {
				continue
			}
			if c.perf && kernel.Arch != artifact.Host.Arch {
				continue
			}
			if _, built := suites[kernel.Arch]; !built {
				suites[kernel.Arch], err = buildSuite(kernel.Target(), packages, match, scratch)
				// annotate is compared with objdump. An ordinary Debian must keep its own libraries.
				if err == nil && !c.debian && kernel.Arch == artifact.Host.Arch {
					err = addTool(suites[kernel.Arch].files, "objdump")
				}
				if err != nil {
					return nil, err
				}
			}
			onlyCounters := o.kernels == nil && strings.Contains(kernel.Name, "newest")
			job, files := suites[kernel.Arch].job(subtests, o.limit/2, func(test string) bool {
				return classOf(test) == c && (!onlyCounters || counterTests.MatchString(test))
			})
			if job == "" {
				continue
			}
			if c.debian {
				keepOnlyPackage(files, o.deb)
			}
			if c.perf {
				if err := addTool(files, "perf"); err != nil {
					return nil, err
				}
			}
			machine := guest.Machine{Kernel: kernel, CPUs: c.cpus, PMU: c.pmu, Debian: c.debian, Files: files, Job: job}
			machines = append(machines, machine)
		}
	}
	return machines, nil
}

// keepOnlyPackage makes a package the guest's one source of hotbee.
func keepOnlyPackage(files map[string]string, deb string) {
	delete(files, artifact.GuestHotbee)
	delete(files, path.Join(guestSource, "cmd"))
	delete(files, path.Join(guestSource, "internal"))
	files[artifact.GuestPackage] = deb
}

// Before Linux 5.11, the programs that tests load count against the limit on locked memory.
// The command-line scripts keep that limit, so that they show whether hotbee lifts it for itself.
const (
	liftMemlock    = `case $(uname -r) in 5.10.*) ulimit -l unlimited ;; esac; `
	scriptsPackage = "cmd/hotbee"
)

// job returns a script that runs the wanted tests, or "" if there are none, and the files it needs.
func (s suite) job(subtests string, limit time.Duration, wanted func(test string) bool) (string, map[string]string) {
	files := maps.Clone(s.files)
	var script strings.Builder
	for _, pkg := range s.packages {
		tests := slices.DeleteFunc(slices.Clone(pkg.tests), func(test string) bool { return !wanted(test) })
		if len(tests) == 0 {
			continue
		}
		pattern := "^(" + strings.Join(tests, "|") + ")$"
		if subtests != "" {
			pattern += "/" + subtests
		}
		binary := "/tests/" + artifact.Digest(pkg.dir) + "/" + path.Base(pkg.dir) + ".test"
		files[binary] = pkg.binary
		// The kernel lowers this limit when samples are slow to take, as emulated ones are.
		script.WriteString("echo 100000 >/proc/sys/kernel/perf_event_max_sample_rate\n")
		fmt.Fprintf(&script, "echo %s; cd %s && ", quote(packageMark+pkg.dir), quote(path.Join(guestSource, pkg.dir)))
		test := fmt.Sprintf("%s -test.v -test.parallel=1 -test.timeout=%s -test.run=%s", quote(binary), limit, quote(pattern))
		if pkg.dir != scriptsPackage {
			test = "(" + liftMemlock + test + ")"
		}
		script.WriteString(test + " </dev/null || status=1\n")
	}
	if script.Len() == 0 {
		return "", nil
	}
	// A guest has all that it will ever have, so nothing may be skipped as lacking.
	return "export CI=true; status=0; stty -onlcr\n" + script.String() + "exit $status\n", files
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
