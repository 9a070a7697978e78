package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"hotbee/internal/base/signals"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/workflow/agent"
	"hotbee/internal/workflow/otlphttp"
)

type agentFlags struct {
	options          agent.Options
	endpoint, buffer string
	json             bool
}

type agentJSON struct {
	Sent    uint64 `json:"sent"`
	Refused uint64 `json:"refused"`
	Dropped uint64 `json:"dropped"`
}

func newAgentCommand(a *app) *cobra.Command {
	var f agentFlags
	cmd := &cobra.Command{
		Use:   "agent --otlp URL",
		Short: "Profile the host's BPF programs all day, and push to an OpenTelemetry endpoint",
		Example: `  sudo hotbee agent --otlp http://collector:4318
  sudo hotbee agent --otlp http://collector:4318 --duration 10s    try the connection
  sudo systemctl enable --now hotbee-agent                         after editing /etc/default/hotbee-agent`,
		Long: `Sends the samples of BPF programs and their hooks, with source lines, labelled by host, program
and cgroup, by OTLP/HTTP. While the endpoint is down they wait, and then the oldest are dropped.

These variables are read, and their OTEL_EXPORTER_OTLP_PROFILES_ forms first:
  OTEL_EXPORTER_OTLP_ENDPOINT, _HEADERS, _TIMEOUT, _COMPRESSION
  OTEL_EXPORTER_OTLP_CERTIFICATE, _CLIENT_CERTIFICATE, _CLIENT_KEY
OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME add labels.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.complete(); err != nil {
				return usageError(err)
			}
			f.options.Notify = a.notify
			f.options.Progress = a.note
			ctx, stop := signals.Context(cmd.Context())
			defer stop()
			counts, err := agent.Run(ctx, f.options)
			if err != nil {
				return err
			}
			return f.finish(a, counts)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.endpoint, "otlp", "", "send to this `URL`, with "+otlphttp.ProfilesPath+" added")
	flags.StringVarP(&f.options.Event, "event", "e", "cpu-clock", "the `event` to sample")
	flags.Uint64VarP(&f.options.Frequency, "freq", "F", 49, "samples a second on each CPU, in `Hz`")
	flags.Var(newDurationFlag(&f.options.Interval, 30*time.Second), "interval", "the time that one profile covers")
	flags.Var(newDurationFlag(&f.options.Duration, 0), "duration", "stop after this long")
	flags.StringVar(&f.buffer, "buffer", "8M", "the `size` of the profiles that may wait for the endpoint")
	flags.BoolVar(&f.json, "json", false, "at the end, print the counts of profiles as JSON")
	return cmd
}

func (f *agentFlags) complete() (err error) {
	o := &f.options
	size, ok := parseByteSize(f.buffer)
	switch {
	case !ok:
		return fmt.Errorf("--buffer %q is not a size such as 8M", f.buffer)
	case o.Frequency == 0:
		return errors.New("-F must be at least 1")
	case o.Interval < time.Second:
		return errors.New("--interval must be at least 1s")
	case o.Duration < 0:
		return errors.New("--duration cannot be negative")
	}
	o.BufferBytes = int(size)
	o.Endpoint, err = otlphttp.Configure(f.endpoint, os.Getenv)
	return err
}

func (f *agentFlags) finish(a *app, counts otlphttp.Counts) error {
	if f.json {
		if err := jsonview.Write(a.stdout, agentJSON(counts)); err != nil {
			return err
		}
	}
	sent := term.Plural(counts.Sent, "profile")
	summary := fmt.Sprintf("sent %s; %d refused, %d dropped", sent, counts.Refused, counts.Dropped)
	if counts.Sent == 0 {
		return errors.New(summary)
	}
	a.note(summary)
	return nil
}
