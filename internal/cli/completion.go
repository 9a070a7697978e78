package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"hotbee/internal/base/spelling"
)

func newCompletionCommand(a *app) *cobra.Command {
	shells := []string{"bash", "fish", "powershell", "zsh"}
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print the script that lets a shell complete hotbee's commands and flags",
		Example: `  source <(hotbee completion bash)
  hotbee completion zsh > "${fpath[1]}/_hotbee"
  hotbee completion fish > ~/.config/fish/completions/hotbee.fish`,
		Long:      `SHELL is bash, fish, powershell or zsh. The Debian package installs these scripts.`,
		ValidArgs: shells,
		Args: cobra.MatchAll(cobra.ExactArgs(1), func(_ *cobra.Command, args []string) error {
			if !slices.Contains(shells, args[0]) {
				return fmt.Errorf("unknown shell %q%s", args[0], spelling.Hint(args[0], shells))
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root := cmd.Root(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(a.stdout, true)
			case "fish":
				return root.GenFishCompletion(a.stdout, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(a.stdout)
			default:
				return root.GenZshCompletion(a.stdout)
			}
		},
	}
}
