// Docs turns the commands' help into the reference page or into man pages.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra"

	"hotbee/internal/cli"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: go run ./scripts/docs reference FILE | man FOLDER")
	}
	var err error
	kind, to := os.Args[1], os.Args[2]
	switch kind {
	case "reference":
		err = os.WriteFile(to, []byte(reference(cli.Tree())), 0o644)
	case "man":
		err = writeManPages(cli.Tree(), to)
	default:
		log.Fatalf("unknown kind of output %q", kind)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// documented returns a command and all that are visible below it.
func documented(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			all = append(all, documented(sub)...)
		}
	}
	return all
}

func synopsis(cmd *cobra.Command) string {
	if cmd.HasAvailableSubCommands() {
		return cmd.CommandPath() + " COMMAND"
	}
	return cmd.UseLine()
}
