package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
	"hotbee/internal/workflow/inspect"
)

const mapNames = `A map is named by its ID, its name or the path of a pin. bpftool's forms work too:
id 12, name flows, pinned PATH.`

func newMapCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "map",
		Short: "List BPF maps, and print their keys and values by their types",
		Example: `  sudo hotbee map list
  sudo hotbee map dump flows
  sudo hotbee map dump flows config --json > maps.json     for 'hotbee run --maps'`,
		Long: mapNames,
		Args: cobra.ArbitraryArgs,
		RunE: runGroup,
	}
	cmd.AddCommand(newMapListCommand(a), newMapDumpCommand(a))
	return cmd
}

func newMapListCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list [MAP]",
		Aliases: []string{"show"},
		Short:   "List BPF maps, one a line",
		Example: `  sudo hotbee map list
  sudo hotbee map list flows --json`,
		Long: mapNames,
		RunE: func(_ *cobra.Command, args []string) error {
			name, err := objectName(args)
			if err != nil {
				return err
			}
			maps, err := inspect.Maps(name)
			switch {
			case err != nil:
				return err
			case asJSON:
				return jsonview.MapList(a.stdout, maps)
			case len(maps) == 0:
				a.note("no BPF map is loaded")
				return nil
			}
			return text.MapList(a.stdout, term.StyleOf(a.stdout), maps)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// mapDump is a view that prints maps while they are read.
type mapDump interface {
	Add(*inventory.Contents) error
	Close() error
}

func newMapDumpCommand(a *app) *cobra.Command {
	var asJSON, inHex, skipZero bool
	var program string
	cmd := &cobra.Command{
		Use:   "dump MAP...|--prog PROGRAM",
		Short: "Print the keys and values of maps by their BTF types",
		Example: `  sudo hotbee map dump flows
  sudo hotbee map dump .bss                    global variables
  sudo hotbee map dump /sys/fs/bpf/flows --json
  sudo hotbee map dump --prog balancer --skip-zero --json > state.json`,
		Long: mapNames + `

Entries are printed as they are read, so a map of any size takes little memory.`,
		Args: func(cmd *cobra.Command, names []string) error {
			if program == "" {
				return cobra.MinimumNArgs(1)(cmd, names)
			}
			if len(names) > 0 {
				return usageError(errors.New("name maps or give --prog, not both"))
			}
			return nil
		},
		RunE: func(_ *cobra.Command, names []string) error {
			if name, err := objectName(names); err == nil {
				names = []string{name}
			}
			var dump mapDump = text.NewMapDump(a.stdout, term.StyleOf(a.stdout))
			if asJSON {
				dump = jsonview.NewMapDump(a.stdout)
			}
			add := func(contents *inventory.Contents) error {
				if skipZero {
					contents.SkipZero()
				}
				return dump.Add(contents)
			}
			if program != "" {
				return errors.Join(inspect.DumpProgram(program, inHex, add, a.notify), dump.Close())
			}
			return errors.Join(inspect.Dump(names, inHex, add), dump.Close())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, which 'hotbee run --maps' reads")
	cmd.Flags().StringVar(&program, "prog", "", "print all maps that this `program` reaches, inner maps included")
	cmd.Flags().BoolVar(&skipZero, "skip-zero", false, "leave out the entries of arrays that are all zeros")
	cmd.Flags().BoolVar(&inHex, "hex", false, "print bytes, padding included, even where there are types")
	return cmd
}
