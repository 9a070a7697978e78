// Package cli is the command line: one file per command, flags in, a view out.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"hotbee/internal/base/pager"
	"hotbee/internal/base/spelling"
	"hotbee/internal/cli/fromperf"
	"hotbee/internal/format/release"
	"hotbee/internal/view/term"
)

// app is a command's way to the outside: results go to stdout, messages to stderr.
type app struct {
	stdin  io.Reader
	stdout io.Writer
	stderr io.Writer
	pager  *pager.Pager // nil unless it stands in for those two
}

// note prints a one-line message. Its text may come from a recording.
func (a *app) note(message string) {
	fmt.Fprintln(a.stderr, "hotbee: "+term.CleanLines(message))
}

// portableCommands work on every system.
func portableCommands(a *app) []*cobra.Command {
	return []*cobra.Command{
		newAnnotateCommand(a),
		newBuildIDListCommand(a),
		newCompileCommand(a),
		newCompletionCommand(a),
		newDiffCommand(a),
		newEvlistCommand(a),
		newExportCommand(a),
		newProgCommand(a),
		newReportCommand(a),
		newScriptCommand(a),
		newVerifyCommand(a),
		newVersionCommand(a),
	}
}

// liveCommandNames let a build for another system say why it lacks a command.
var liveCommandNames = []string{"agent", "bench", "demo", "doctor", "list", "map", "record", "run", "stat", "top"}

// Main runs one command line and returns its exit status.
func Main(args []string) int {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := newRoot(a)
	root.SetArgs(args)
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		started = true
		if err := fromperf.CheckArguments(cmd, args); err != nil {
			return usageError(err)
		}
		a.tell("warning", fromperf.Doubts(cmd))
		a.startPaging(cmd)
		return checkOutputs(cmd, args)
	}

	cmd, err := root.ExecuteC()
	err = a.endPaging(err)
	if err == nil {
		return 0
	}
	if !started {
		err = usageError(fromperf.ExplainArguments(cmd, err))
	}
	status := exitFailure
	if exit, ok := errors.AsType[*exitError](err); ok {
		status = exit.status
		if exit.cause == nil {
			return status
		}
	}
	if status == exitUsage {
		err = fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	}
	a.fail(err)
	return status
}

// Tree returns every command, for the generators of the reference and the man pages.
func Tree() *cobra.Command {
	return newRoot(&app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr})
}

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "hotbee",
		Short: "A profiler for eBPF: which line of a BPF program costs what",
		Example: `  sudo hotbee demo                  profile a built-in program
  sudo hotbee record -- ./test      record a command and the BPF programs it loads
  hotbee report                     which programs cost what, and their hottest lines
  hotbee annotate                   the hottest program's source, with cost per line`,
		Args:          cobra.ArbitraryArgs,
		RunE:          runRoot,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.Flags().SetInterspersed(false)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(fromperf.ExplainFlagError)
	root.SetHelpTemplate(helpTemplate)
	root.Version = release.Current().String()
	root.SetVersionTemplate("{{.Version}}\n")
	root.AddCommand(portableCommands(a)...)
	root.AddCommand(liveCommands(a)...)
	return root
}

func runRoot(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return root.Help()
	}
	if runtime.GOOS != "linux" && slices.Contains(liveCommandNames, args[0]) {
		return fmt.Errorf("%s needs Linux; this build reads recordings made there", args[0])
	}
	if err := fromperf.RefuseCommand(args[0]); err != nil {
		return usageError(err)
	}
	var names []string
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			names = append(names, cmd.Name())
		}
	}
	return usageError(fmt.Errorf("unknown command %q%s", args[0], spelling.Hint(args[0], names)))
}

// helpTemplate opens with examples, since they are what most readers came for.
const helpTemplate = `{{.Short}}
{{if .HasExample}}
Examples:
{{.Example}}
{{end}}{{with .Long}}
{{trimTrailingWhitespaces .}}
{{end}}
Usage:
  {{if .HasAvailableSubCommands}}{{.CommandPath}} COMMAND{{else}}{{.UseLine}}{{end}}
{{if .HasAvailableSubCommands}}
Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}
{{end}}{{if .HasAvailableLocalFlags}}
Flags:
{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}
{{end}}{{if .HasAvailableInheritedFlags}}{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}
{{end}}`
