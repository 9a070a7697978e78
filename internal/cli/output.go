package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"hotbee/internal/base/outfile"
	"hotbee/internal/format/perfdata"
)

// outputFlags are the flags that name a file to write, in whichever command has them.
var outputFlags = []string{"output", htmlFlag}

// isStdout reports whether an output flag's value means standard output.
func isStdout(path string) bool { return path == "-" || outfile.IsStdout(path) }

// writeOutput writes a result to standard output for "-", or else to a file that appears only once it is whole.
// Like a recording, it is private, and belongs to the user who ran sudo.
func (a *app) writeOutput(path string, write func(io.Writer) error) error {
	if isStdout(path) {
		return write(a.stdout)
	}
	if err := refuseRecording(path); err != nil {
		return err
	}
	return outfile.Write(path, outfile.Private, write)
}

// refuseRecording is for the path of a result. Only a recording may displace a recording, which it keeps as .old.
func refuseRecording(path string) error {
	if perfdata.IsRecording(path) {
		return fmt.Errorf("%s is a recording, and would be lost; name another file", path)
	}
	return nil
}

// checkOutputs refuses, before any work is done, an output that would take the place of an input or of C source.
func checkOutputs(cmd *cobra.Command, args []string) error {
	for _, name := range outputFlags {
		flag := cmd.Flags().Lookup(name)
		if flag == nil || flag.Value.String() == "-" {
			continue
		}
		path := flag.Value.String()
		if name == htmlFlag {
			if err := refuseRecording(path); err != nil {
				return err
			}
		}
		if err := refuseInput(path, inputsOf(cmd, args)); err != nil {
			return err
		}
	}
	return nil
}

func refuseInput(path string, inputs []string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		// Any C file counts, since which headers are inputs is known only after compiling.
		target, _ := filepath.EvalSymlinks(path)
		if extension := filepath.Ext(target); extension == ".c" || extension == ".h" {
			return fmt.Errorf("writing %s would overwrite a source file; name another file", path)
		}
		isOutput := func(input string) bool {
			other, err := os.Stat(input)
			return err == nil && os.SameFile(info, other)
		}
		if !slices.ContainsFunc(inputs, isOutput) {
			return nil
		}
		if err := refuseRecording(path); err != nil {
			return err
		}
		return fmt.Errorf("writing %s would overwrite an input; name another file", path)
	}
	return nil
}

// inputsOf lists what may be files that a command reads: its arguments, and the flags whose help calls for a file.
func inputsOf(cmd *cobra.Command, args []string) []string {
	inputs := slices.Clone(args)
	if cmd.Name() == "record" || cmd.Name() == "stat" {
		// A workload's arguments are its own affair, and a bare name is looked for on the PATH.
		inputs = nil
		if len(args) > 0 && strings.Contains(args[0], "/") {
			inputs = append(inputs, args[0])
		}
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		kind, _ := pflag.UnquoteUsage(flag)
		mayBeFile := strings.EqualFold(kind, "file")
		if !mayBeFile || slices.Contains(outputFlags, flag.Name) {
			return
		}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			inputs = append(inputs, list.GetSlice()...)
		} else {
			inputs = append(inputs, flag.Value.String())
		}
	})
	return inputs
}
