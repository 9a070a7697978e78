package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/script"
	"hotbee/internal/view/srctrace"
	"hotbee/internal/view/term"
)

// itraceFlag is --itrace, which says what events to make of a hardware trace.
type itraceFlag struct {
	spec   string
	parsed *replay.Itrace
}

func (f *itraceFlag) register(cmd *cobra.Command) {
	cmd.Flags().Var(f, "itrace",
		"the `events` to make of a hardware trace: i1i (every instruction), i10us, b (branches), c (calls), r (returns), "+
			"e (errors), g (stacks)")
	// As in perf, the value follows an equals sign.
	cmd.Flags().Lookup("itrace").NoOptDefVal = "ibe"
}

func (f *itraceFlag) String() string { return f.spec }
func (f *itraceFlag) Type() string   { return "string" }

func (f *itraceFlag) Set(spec string) (err error) {
	f.spec = spec
	f.parsed, err = replay.ParseItrace(spec)
	return err
}

// given returns the events that were asked for, or nil.
func (f *itraceFlag) given(a *app, recording *replay.Recording) *replay.Itrace {
	if f.parsed != nil && !recording.HasTrace() {
		a.warn([]profile.Notice{{Kind: profile.NoTrace, Names: []string{recording.Name}}})
	}
	return f.parsed
}

// forReport returns the events that were asked for, or else every instruction.
// A view that charges helpers to programs gets stacks too.
func (f *itraceFlag) forReport(a *app, recording *replay.Recording, charges bool) *replay.Itrace {
	chosen := cmp.Or(f.given(a, recording), &replay.Itrace{Instructions: true})
	if charges {
		return chosen.WithCallers()
	}
	return chosen
}

// traceViewFlags are script's ways to show a hardware trace.
type traceViewFlags struct {
	itrace                             itraceFlag
	instructions                       string
	calls, callsAndReturns, lines, xed bool
	fold                               bool
}

func (f *traceViewFlags) register(cmd *cobra.Command) {
	f.itrace.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.instructions, "insn-trace", "", "show each instruction of a hardware trace, as `disasm` or raw")
	flags.Lookup("insn-trace").NoOptDefVal = "disasm"
	flags.BoolVar(&f.xed, "xed", false, "accepted for perf's sake: hotbee disassembles by itself")
	flags.BoolVar(&f.calls, "call-trace", false, "show the calls of a hardware trace, indented")
	flags.BoolVar(&f.callsAndReturns, "call-ret-trace", false, "show the calls and returns of a hardware trace, indented")
	flags.BoolVar(&f.lines, "src-trace", false,
		"show the source lines of a hardware trace in the order in which they ran, run by run")
	flags.BoolVar(&f.fold, "fold", false, "with --src-trace, show each loop once, with its count")
	cmd.MarkFlagsMutuallyExclusive("insn-trace", "call-trace", "call-ret-trace", "src-trace")
}

// view returns what the chosen view stands for: a value of --itrace and a change of fields.
func (f *traceViewFlags) view() (flag, itrace, fields string) {
	const callFields = "+callindent,-ip,-addr,-event,-period"
	switch {
	case f.instructions == "raw" && !f.xed:
		return "--insn-trace", "i0nse", "+insn,-event,-period"
	case f.instructions != "":
		return "--insn-trace", "i0nse", "+disasm,-event,-period"
	case f.calls:
		return "--call-trace", "cewp", callFields
	case f.callsAndReturns:
		return "--call-ret-trace", "crewp", callFields + ",+flags"
	case f.lines:
		return "--src-trace", "i0nse", ""
	}
	return "", "", ""
}

// fields puts the view's changes before those of -F, which may so undo or replace them.
func (f *traceViewFlags) fields(given []string) (script.Choice, error) {
	if f.instructions != "" && f.instructions != "raw" && f.instructions != "disasm" {
		return script.Choice{}, fmt.Errorf("--insn-trace=%s: expected disasm or raw", f.instructions)
	} else if f.fold && !f.lines {
		return script.Choice{}, errors.New("--fold goes with --src-trace")
	}
	_, _, changes := f.view()
	if changes == "" {
		return script.ParseFields(given)
	}
	// The first change is what the view is for, and stays whatever else is asked for.
	essential, _, _ := strings.Cut(changes, ",")
	return script.ParseFields(slices.Concat([]string{changes}, given, []string{essential}))
}

// write is script.Write for any recording.
func (f *traceViewFlags) write(a *app, recording *replay.Recording, options script.Options) ([]profile.Notice, error) {
	flag, implied, _ := f.view()
	if !recording.HasTrace() && flag != "" {
		const advice = "record one with -e intel_pt// or -e cs_etm//, or on any machine use 'hotbee run --trace'"
		err := fmt.Errorf("%s needs a hardware trace, and %s holds none; %s", flag, recording.Name, advice)
		return recording.Warnings(), err
	}
	options.Query.Itrace = f.itrace.given(a, recording)
	if !recording.HasTrace() {
		return script.Write(a.stdout, recording, options)
	}
	options.Nanoseconds = options.Nanoseconds || flag != ""
	var err error
	switch {
	case f.lines:
		view := srctrace.Options{Style: term.StyleOf(a.stdout), Fold: f.fold, JSON: options.JSON}
		return script.WriteSourceTrace(a.stdout, recording, options, view, options.Files)
	case flag != "":
		options.Query.Itrace, err = replay.ParseItrace(implied + "," + f.itrace.spec)
	case options.Query.Itrace == nil:
		options.Query.Itrace = recording.ScriptItrace()
	}
	if err != nil {
		return nil, err
	}
	return script.WriteTrace(a.stdout, recording, options)
}

// dumpRecords is report -D.
func dumpRecords(a *app, recording *replay.Recording, asJSON bool) error {
	defer a.warn(recording.Warnings())
	return script.Dump(a.stdout, recording, asJSON)
}
