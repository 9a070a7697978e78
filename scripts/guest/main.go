// Guest runs tests, a command or a shell in guest kernels.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"hotbee/internal/testkit/artifact"
	"hotbee/internal/testkit/guest"
)

func main() {
	root := &cobra.Command{
		Use: "go run ./scripts/guest",
		Example: `  go run ./scripts/guest test
  go run ./scripts/guest test -k 6.1-amd64 --run TestGuestScript/record ./cmd/hotbee
  go run ./scripts/guest run -k 6.12-arm64 --out /tmp/got 'hotbee record -a --duration 1s'
  go run ./scripts/guest run --in prog.o`,
		SilenceUsage: true,
	}
	root.AddCommand(newTestCommand(), newRunCommand())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

// commonFiles builds what every guest has.
func commonFiles(target artifact.Target) (map[string]string, error) {
	hotbee, err := artifact.Hotbee(target)
	if err != nil {
		return nil, err
	}
	workloads, err := artifact.Workloads(target)
	return map[string]string{artifact.GuestHotbee: hotbee, artifact.GuestWorkloads: workloads}, err
}

// boot runs a machine, and makes a failed job an error.
func boot(ctx context.Context, machine guest.Machine, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	status, err := machine.Run(ctx)
	if err == nil && status != 0 {
		return fmt.Errorf("exit status %d", status)
	}
	return err
}
