package cli

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"hotbee/internal/base/pager"
	"hotbee/internal/view/term"
)

// pagedCommands print a finished text, which may be long.
var pagedCommands = []string{
	"hotbee annotate", "hotbee buildid-list", "hotbee diff", "hotbee list", "hotbee map dump", "hotbee map list",
	"hotbee prog dump", "hotbee prog list", "hotbee prog show", "hotbee report", "hotbee script",
}

// startPaging leaves JSON alone, which is for programs even on a terminal.
func (a *app) startPaging(cmd *cobra.Command) {
	asJSON, _ := cmd.Flags().GetBool("json")
	if asJSON || !slices.Contains(pagedCommands, cmd.CommandPath()) {
		return
	}
	a.pager = pager.New(os.Stdin, os.Stdout)
	if a.pager == nil {
		return
	}
	// Only script's text can take long to finish.
	a.pager.IgnoresQuit = cmd.Name() != "script"
	a.stdout = a.pager
	if term.IsTerminal(os.Stderr) {
		a.stderr = a.pager.Messages(os.Stderr)
	}
}

// endPaging returns what remains of a command's error once the user has read all that they want.
func (a *app) endPaging(err error) error {
	if a.pager == nil {
		return err
	}
	if errors.Is(err, pager.ErrQuit) {
		err = nil
	}
	a.stdout, a.stderr = os.Stdout, os.Stderr
	return errors.Join(err, a.pager.Close())
}
