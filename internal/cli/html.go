package cli

import (
	"io"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/replay"
	"hotbee/internal/view/html"
)

func init() { diffPlugins = append(diffPlugins, addDiffPage) }

// htmlFlag is how the commands whose -o keeps a recording name a page.
const htmlFlag = "html"

func addDiffPage(a *app, cmd *cobra.Command) func(*diff.Result) error {
	var path string
	if cmd.Name() == "diff" {
		cmd.Flags().StringVarP(&path, "output", "o", "", "also write the comparison to this HTML `file`")
	} else {
		cmd.Flags().StringVar(&path, htmlFlag, "", "also write the result to this HTML `file`")
	}
	return func(result *diff.Result) error {
		if path == "" {
			return nil
		}
		if err := a.writeOutput(path, func(w io.Writer) error { return html.Diff(w, result) }); err != nil {
			return err
		}
		a.note("wrote the comparison to " + path)
		return nil
	}
}

// exportPage writes a recording's HTML report, if a path is given.
func (a *app) exportPage(path string, recording *replay.Recording) error {
	if path == "" {
		return nil
	}
	return (&exportFlags{output: path}).export(a, recording, htmlFormat)
}
