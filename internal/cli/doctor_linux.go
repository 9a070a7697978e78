package cli

import (
	"github.com/spf13/cobra"

	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/workflow/doctor"
)

func newDoctorCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what this host allows, what it does not, and what would change that",
		Long: `doctor tries each thing that hotbee asks of the kernel, as the user who runs it. It samples
nothing and changes no setting. A check marked ? could not be tried. The exit status is 0
whatever it finds; scripts can read can_profile_bpf in the JSON.`,
		Example: `  hotbee doctor                     what works without root
  sudo hotbee doctor --json         everything this kernel offers, for a script or a bug report`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			report := doctor.Examine()
			if asJSON {
				return jsonview.Write(a.stdout, report)
			}
			return report.WriteText(a.stdout, term.StyleOf(a.stdout))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
