package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"hotbee/internal/format/elffile"
	"hotbee/internal/view/text"
)

type buildIDListFlags struct {
	input            inputFlags
	withHits, kernel bool
}

func newBuildIDListCommand(a *app) *cobra.Command {
	var f buildIDListFlags
	cmd := &cobra.Command{
		Use:   "buildid-list",
		Short: "List the build IDs of a recording's binaries, or give that of a binary or the kernel",
		Example: `  hotbee buildid-list            the binaries of perf.data
  hotbee buildid-list -i ./app   a binary's own, to compare
  hotbee buildid-list -k         the running kernel's`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !f.kernel {
				return f.list(a)
			}
			if f.withHits || cmd.Flags().Changed("input") {
				return usageError(errors.New("-k is about the running kernel, so it cannot go with -i or -H"))
			}
			return printBuildID(a, "the running kernel", runningKernelBuildID())
		},
	}
	f.input.registerOne(cmd, "the recording or binary `file`, or - for a recording on standard input")
	cmd.Flags().BoolVarP(&f.withHits, "with-hits", "H", false, "list only binaries that samples or their stacks are in")
	cmd.Flags().BoolVarP(&f.kernel, "kernel", "k", false, "print the build ID of the running kernel")
	return cmd
}

func (f *buildIDListFlags) list(a *app) error {
	if err := f.input.checkIsOne("buildid-list"); err != nil {
		return err
	}
	path := f.input.paths[0]
	if id, err := elffile.ReadBuildID(path); err == nil {
		return printBuildID(a, path, id)
	}
	recording, err := f.input.openPath(a, path)
	if err != nil {
		return err
	}
	defer recording.Close()
	ids := recording.BuildIDs()
	if f.withHits {
		ids, err = recording.SampledBuildIDs()
		if err != nil {
			return err
		}
	}
	a.warn(recording.Warnings())
	return text.BuildIDs(a.stdout, ids)
}

func printBuildID(a *app, owner string, id []byte) error {
	if len(id) == 0 {
		return fmt.Errorf("%s has no build ID to be read", owner)
	}
	_, err := fmt.Fprintf(a.stdout, "%x\n", id)
	return err
}
