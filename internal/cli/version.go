package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"hotbee/internal/format/release"
	"hotbee/internal/view/jsonview"
)

type versionJSON struct {
	Version  string  `json:"version"`
	Commit   *string `json:"commit"`
	Modified *bool   `json:"modified"`
	Go       string  `json:"go"`
	Platform string  `json:"platform"`
}

func newVersionCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Show the version, and the commit that it was built from",
		Example: `  hotbee version           one line for a bug report
  hotbee version --json    with the whole commit ID`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			build := release.Current()
			document := versionJSON{Version: build.Version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			if build.Commit != "" {
				document.Commit, document.Modified = &build.Commit, &build.Modified
			}
			if asJSON {
				return jsonview.Write(a.stdout, document)
			}
			_, err := fmt.Fprintln(a.stdout, build, document.Go, document.Platform)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
