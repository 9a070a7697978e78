package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/base/hugepages"
	"hotbee/internal/base/memorysize"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/debuginfod"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
	"hotbee/internal/workflow/objects"
)

const defaultRecording = "perf.data"

// inputFlags are those of every command that reads a recording.
type inputFlags struct {
	paths   []string
	symbols binaries.Options
	objects []string
}

func (f *inputFlags) register(cmd *cobra.Command) {
	f.registerPaths(cmd, "the recording `file`, a folder of them, or - for standard input; several add up")
	f.registerSymbols(cmd)
}

// registerOne is register for a command that reads one recording, and names no code.
func (f *inputFlags) registerOne(cmd *cobra.Command, usage string) {
	f.registerPaths(cmd, usage)
	addForceFlag(cmd)
}

func (f *inputFlags) registerPaths(cmd *cobra.Command, usage string) {
	cmd.Flags().StringArrayVarP(&f.paths, "input", "i", []string{defaultRecording}, usage)
	cmd.Flags().Lookup("input").DefValue = strconv.Quote(defaultRecording)
	declareFiles(cmd, readsFile, "input")
}

// registerSymbols is register for a command that names its recordings some other way.
func (f *inputFlags) registerSymbols(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.symbols.SymFS, "symfs", "", "look for binaries under this `folder`")
	flags.StringVar(&f.symbols.Kallsyms, "kallsyms", "", "a copy of the recorded kernel's /proc/kallsyms, in this `file`")
	flags.StringVarP(&f.symbols.Vmlinux, "vmlinux", "k", "", "the recorded kernel's ELF `file`")
	flags.StringVar(&f.symbols.BuildIDDir, "buildid-dir", "", "the `folder` of perf's build-ID cache (default ~/.debug)")
	flags.StringArrayVar(&f.objects, "object", nil,
		"take inlined functions and whole source files from this BPF object `file`, if the recording lacks them")
	declareFiles(cmd, readsFile, "kallsyms", "vmlinux", "object")
	addForceFlag(cmd)
}

// registerDemangling is for the commands that print functions by their symbols.
func (f *inputFlags) registerDemangling(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.symbols.Mangled, "no-demangle", false, "show the symbols of C++ and Rust as they are")
	cmd.Flags().Bool("demangle", false, "show their names as in the source, which is also the default")
	cmd.MarkFlagsMutuallyExclusive("demangle", "no-demangle")
}

func addForceFlag(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolP("force", "f", false, "accepted for perf's sake: hotbee reads a recording whoever owns it")
	// The flag exists, so this cannot fail.
	_ = flags.MarkHidden("force")
}

// open opens the recordings of -i, in the chosen period.
func (f *inputFlags) open(a *app, selection *selectionFlags) (*replay.Set, error) {
	return f.openSet(a, f.paths, selection.period)
}

func (f *inputFlags) openSet(a *app, paths []string, period replay.Period) (*replay.Set, error) {
	options, err := f.options(a, strings.Join(paths, ", "))
	if err != nil {
		return nil, err
	}
	prepareHeap(paths[0])
	return replay.OpenSet(paths, period, options)
}

// prepareHeap is for a large file. What is made of one takes up to twice its size.
func prepareHeap(path string) {
	const large, most = 32 << 20, 1 << 30
	if info, err := os.Stat(path); err == nil && info.Size() >= large {
		hugepages.Prefer(int(min(2*info.Size(), most, memorysize.Bytes()/8)))
	}
}

// openOne opens the recording of -i, for a command or a flag that describes a single file.
func (f *inputFlags) openOne(a *app, what string) (*replay.Recording, error) {
	if err := f.checkIsOne(what); err != nil {
		return nil, err
	}
	return f.openPath(a, f.paths[0])
}

func (f *inputFlags) checkIsOne(what string) error {
	if len(f.paths) > 1 || replay.IsFolderOfRecordings(f.paths[0]) {
		return usageError(fmt.Errorf("%s describes one recording, and not several or a folder of them; name one file", what))
	}
	return nil
}

func (f *inputFlags) openPath(a *app, path string) (*replay.Recording, error) {
	options, err := f.options(a, path)
	if err != nil {
		return nil, err
	}
	return replay.Open(path, options)
}

// options show progress on a terminal while a recording is read.
func (f *inputFlags) options(a *app, name string) (replay.Options, error) {
	if file, ok := a.stdin.(*os.File); ok && name == "-" && term.IsTerminal(file) {
		return replay.Options{}, usageError(errors.New("-i - reads a recording from standard input, which is a terminal"))
	}
	progress := term.NewProgress(a.stderr, "reading "+name)
	if f.symbols.Download == nil {
		// A setting that is meant for other tools must not keep a recording from being read.
		servers, err := debuginfod.FromEnvironment(os.Getenv, func(text string) { a.note(term.Clean(text)) })
		if err != nil {
			a.note("warning: " + err.Error())
		} else if servers != nil {
			f.symbols.Download = servers.Fetch
		}
	}
	described, err := objects.Read(f.objects)
	return replay.Options{Symbols: f.symbols, Objects: described, Stdin: a.stdin, Progress: progress}, err
}

// filesOf is where the user and kernel code of some recordings is read from.
func filesOf(set *replay.Set) annotate.Disk {
	return annotate.Disk{Open: set.Binary, OpenKernel: set.KernelCode, SymFS: set.First.SymFS()}
}

// warn prints what a reader of a result must know.
func (a *app) warn(warnings []profile.Notice) { a.tell("warning", sentence.All(warnings)) }

// advise prints what to make of a result.
func (a *app) advise(advice []profile.Notice) { a.tell("note", sentence.All(advice)) }

func (a *app) tell(label string, sentences []string) {
	for _, text := range sentences {
		a.note(label + ": " + term.Clean(text))
	}
}

// inlineFlags say whether inlined functions get frames of their own.
type inlineFlags struct{ always, never bool }

func (f *inlineFlags) register(cmd *cobra.Command, byDefault string) {
	cmd.Flags().BoolVar(&f.always, "inline", false, "give inlined functions frames of their own ("+byDefault+")")
	cmd.Flags().BoolVar(&f.never, "no-inline", false, "never do that")
}

// wanted decides, given what the command would do unasked.
func (f *inlineFlags) wanted(byDefault bool) bool { return !f.never && (f.always || byDefault) }

// apply takes inlined calls out of a profile if they are not to be shown at all.
func (f *inlineFlags) apply(p *profile.Profile) *profile.Profile {
	if f.never {
		return p.WithoutInlinedCalls()
	}
	return p
}
