package cli

import (
	"github.com/spf13/cobra"

	"hotbee/internal/workflow/record"
)

func init() {
	recordPlugins = append(recordPlugins, func(*app, *cobra.Command) func(*record.Options) error {
		return func(options *record.Options) error {
			options.Extensions = append(options.Extensions, record.Holders())
			return nil
		}
	})
}
