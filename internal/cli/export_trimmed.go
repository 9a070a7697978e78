package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"hotbee/internal/base/outfile"
	"hotbee/internal/replay"
	"hotbee/internal/replay/trim"
	"hotbee/internal/view/term"
)

// trimmedFormat is a copy of the recording, and so no view of an account.
var trimmedFormat = exportFormat{name: "trimmed", extensions: []string{".data"}, binary: true}

func (f *exportFlags) exportTrimmed(a *app, cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "input" && flag.Name != "output" && flag.Name != "format" && flag.Name != "force" {
			err = usageError(fmt.Errorf("a trimmed recording has all samples as they are, so --%s does not apply", flag.Name))
		}
	})
	if err != nil {
		return err
	}
	recording, err := f.input.openOne(a, "--format trimmed")
	if err != nil {
		return err
	}
	defer recording.Close()
	p, err := recording.Profile(replay.Query{Stacks: true, WholeFunctions: true})
	if err != nil {
		return err
	}
	// The header is written last, which not every output allows.
	draft, err := outfile.Create(filepath.Join(os.TempDir(), "hotbee-trimmed"), outfile.Private)
	if err != nil {
		return err
	}
	defer draft.Close()
	counts, err := trim.Write(draft, recording.File, p)
	if err != nil {
		return fmt.Errorf("cannot trim %s: %w", recording.Name, err)
	}
	err = a.writeOutput(f.output, func(w io.Writer) error {
		_, err := io.Copy(w, draft.File)
		return err
	})
	if err == nil {
		a.note(fmt.Sprintf("kept %s, and left out %d", term.Plural(uint64(counts.Kept), "BPF program"), counts.LeftOut))
	}
	return err
}
