package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/replay"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

type annotateFlags struct {
	input          inputFlags
	selection      selectionFlags
	itrace         itraceFlag
	view           text.AnnotateOptions
	symbol, event  string
	json, noInline bool
	objects        []string
	syntax, prefix string
	prefixStrip    int
	stdio2         bool
}

func newAnnotateCommand(a *app) *cobra.Command {
	var f annotateFlags
	cmd := &cobra.Command{
		Use:   "annotate [NAME]",
		Short: "Show a program's or a function's source, with the cost of each line",
		Example: `  hotbee annotate                         the hottest BPF program
  hotbee annotate parse_headers --asm     one function, with its machine code
  hotbee annotate -i /var/lib/hotbee --since 10m
                                          the last ten minutes that the agent kept
  hotbee annotate htab_map_update_elem    the kernel function behind a helper
  hotbee annotate 412 --bpf               program 412, with its BPF instructions
  hotbee annotate bpf_prog_6deef7357e7b4530_filter+0x8a
                                          the line behind an address in a crash log`,
		Long: `NAME is a BPF program (by name, ID, tag or pin), one of its functions, inlined or not, or a
user or kernel function that has samples. A program is shown with all its functions. Under
each line stand the functions that it called. Total includes them, and Self does not.

BPF code and source come from the recording alone. A user function needs its binary. Kernel
code comes from the recording, or else from vmlinux or the module; its lines need the debug file.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 && f.symbol != "" {
				return usageError(errors.New("give the name once, with or without --symbol"))
			}
			return f.run(a, cmp.Or(append(args, f.symbol)...))
		},
	}
	f.input.register(cmd)
	f.selection.registerTasks(cmd)
	f.itrace.register(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&f.symbol, "symbol", "s", "", "the `name` to annotate, as perf takes it")
	flags.StringVarP(&f.event, "event", "e", "", "count the samples of this `event` (default: the first that has any)")
	flags.BoolVar(&f.view.BPF, "bpf", false, "show each line's BPF instructions")
	flags.BoolVar(&f.view.Native, "asm", false, "show each line's machine code, with the cost of each instruction")
	flags.BoolVar(&f.view.Raw, "asm-raw", false, "show the bytes of instructions too; implies --asm unless --bpf is given")
	flags.BoolVar(&f.view.CodeOrder, "code-order", false, "follow the order of the code instead of the source")
	flags.BoolVarP(&f.view.Counts, "show-nr-samples", "n", false, "show numbers of samples instead of shares")
	flags.BoolVar(&f.view.All, "all", false, "do not fold the cold functions and lines of a big program")
	flags.BoolVar(&f.noInline, "no-inline", false, "show inlined code inside the function that it was compiled into")
	flags.Bool("stdio", false, "print text, which is also the default")
	flags.BoolVar(&f.stdio2, "stdio2", false,
		"show machine code in its own order, with its lines: --asm --code-order")
	flags.BoolVarP(&f.view.HotLines, "print-line", "l", false, "first list the lines that have samples, the hottest first")
	flags.StringSliceVarP(&f.objects, "dsos", "d", nil, "seek the function only in these shared `objects`")
	flags.StringVarP(&f.syntax, "disassembler-style", "M", "", "show machine code in this x86 `syntax`: att or intel")
	flags.StringVar(&f.prefix, "prefix", "", "look for source files under this `folder`")
	flags.IntVar(&f.prefixStrip, "prefix-strip", 0, "with --prefix, leave out this `number` of folders from their paths")
	flags.BoolVar(&f.json, "json", false, "print JSON, with all instructions")
	return cmd
}

func (f *annotateFlags) check() error {
	switch {
	case f.syntax != "" && f.syntax != "att" && f.syntax != "intel":
		return fmt.Errorf("-M %q: expected att or intel", f.syntax)
	case f.prefixStrip < 0:
		return fmt.Errorf("--prefix-strip %d: expected a number of folders", f.prefixStrip)
	case f.prefixStrip > 0 && f.prefix == "":
		return errors.New("--prefix-strip goes with --prefix")
	case f.json && (f.stdio2 || f.view.HotLines):
		return errors.New("--stdio2 and -l are for text; the JSON has every line and instruction")
	}
	return nil
}

func (f *annotateFlags) options(set *replay.Set) annotate.Options {
	files := filesOf(set)
	files.Prefix, files.PrefixStrip = f.prefix, f.prefixStrip
	return annotate.Options{
		Instructions: f.json || f.view.BPF || f.view.Native,
		AsCompiled:   f.noInline || f.view.CodeOrder,
		Files:        files,
		Intel:        f.syntax == "intel",
		Objects:      f.objects,
	}
}

func (f *annotateFlags) run(a *app, name string) error {
	if err := f.check(); err != nil {
		return usageError(err)
	}
	query, err := f.selection.query()
	if err != nil {
		return err
	}
	set, err := f.input.open(a, &f.selection)
	if err != nil {
		return err
	}
	defer set.Close()
	query.Stacks = true
	query.Itrace = f.itrace.given(a, set.First).WithCallers()
	p, _, err := f.selection.profile(set, query, inlineFlags{})
	if err != nil {
		return err
	}
	a.warn(p.Warnings)
	event, err := p.FindEvent(f.event)
	if err != nil {
		return err
	}
	account := cost.New(p, event, f.selection.filter)
	f.view.Native = f.view.Native || f.view.Raw && !f.view.BPF || f.stdio2 || f.syntax != ""
	f.view.CodeOrder = f.view.CodeOrder || f.stdio2
	options := f.options(set)
	if f.json {
		compiled, written, err := annotate.BothWays(account, options, name)
		if err != nil {
			return err
		}
		return jsonview.Annotate(a.stdout, compiled, written, p.Warnings)
	}
	result, err := annotate.New(account, options).Name(name)
	if err != nil {
		return err
	}
	return text.Annotate(a.stdout, term.StyleOf(a.stdout), result, f.view)
}
