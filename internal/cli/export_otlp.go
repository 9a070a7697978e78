package cli

import (
	"io"

	"hotbee/internal/replay"
	"hotbee/internal/view/otlp"
)

func init() {
	exportFormats = append(exportFormats, exportFormat{
		name: "otlp", extensions: []string{".otlp"}, binary: true,
		refine: func(q *replay.Query) { q.UserLines = true },
		write: func(w io.Writer, job *exportJob) error {
			data, _, err := otlp.Encode(job.profile, otlp.Options{Event: job.event})
			if err == nil {
				_, err = w.Write(data)
			}
			return err
		},
	})
}
