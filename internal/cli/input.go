package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"hotbee/internal/replay"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/view/term"
)

const defaultRecording = "perf.data"

// inputFlags are those of every command that reads a recording.
type inputFlags struct {
	path    string
	symbols binaries.Options
}

func (f *inputFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.path, "input", "i", defaultRecording, "the recording `file`, or - for standard input")
	f.registerSymbols(cmd)
}

// registerSymbols is register for a command that names its recordings some other way.
func (f *inputFlags) registerSymbols(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.symbols.SymFS, "symfs", "", "look for binaries under this `folder`")
	flags.StringVar(&f.symbols.Kallsyms, "kallsyms", "", "a copy of the recorded kernel's /proc/kallsyms, in this `file`")
	flags.StringVarP(&f.symbols.Vmlinux, "vmlinux", "k", "", "the recorded kernel's ELF `file`")
	flags.StringVar(&f.symbols.BuildIDDir, "buildid-dir", "", "the `folder` of perf's build-ID cache (default ~/.debug)")
	flags.BoolP("force", "f", false, "accepted for perf's sake: hotbee reads a recording whoever owns it")
	// The flag exists, so this cannot fail.
	_ = flags.MarkHidden("force")
}

// open opens the recording of -i.
func (f *inputFlags) open(a *app) (*replay.Recording, error) { return f.openPath(a, f.path) }

// openPath opens a recording, and shows progress on a terminal while it is read.
func (f *inputFlags) openPath(a *app, path string) (*replay.Recording, error) {
	if file, ok := a.stdin.(*os.File); ok && path == "-" && term.IsTerminal(file) {
		return nil, usageError(errors.New("-i - reads a recording from standard input, which is a terminal"))
	}
	progress := term.NewProgress(a.stderr, "reading "+path)
	return replay.Open(path, replay.Options{Symbols: f.symbols, Stdin: a.stdin, Progress: progress})
}

// warn prints what a reader of a result must know.
func (a *app) warn(warnings []string) {
	for _, warning := range warnings {
		a.note("warning: " + term.Clean(warning))
	}
}
