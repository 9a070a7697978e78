// Hotbee is a profiler for eBPF programs.
package main

import (
	"os"

	"hotbee/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
