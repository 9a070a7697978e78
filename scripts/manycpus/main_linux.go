// Manycpus runs the agent as on a host with more CPUs than can be emulated. Each has its own events, rings and
// samples, which all come from the first real CPU. It samples the whole host, so it belongs in a guest.
package main

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"runtime"
	"testing/fstest"
	"time"

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	_ "hotbee/internal/cli" // for the memory that the real binary takes at its start
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/workflow/agent"
	"hotbee/internal/workflow/otlphttp"
)

// machine is this one's files, but for those that are replaced.
type machine struct{ replaced fstest.MapFS }

func (m machine) Open(name string) (fs.File, error) {
	if m.replaced[name] != nil {
		return m.replaced.Open(name)
	}
	return os.DirFS("/").Open(name)
}

func onFirstCPU(attr *perfdata.Attr, tid, cpu, group int) (int, error) {
	return perfevent.Open(attr, tid, min(cpu, 0), group)
}

func main() {
	cpus := flag.Int("cpus", 256, "the number of CPUs")
	flag.Parse()
	runtime.GOMAXPROCS(*cpus)
	endpoint, err := otlphttp.Configure("http://127.0.0.1:4318", os.Getenv)
	if err != nil {
		log.Fatal(err)
	}
	online := &fstest.MapFile{Data: fmt.Appendf(nil, "0-%d\n", *cpus-1)}
	_, err = agent.Run(context.Background(), agent.Options{
		Endpoint: endpoint, BufferBytes: 8 << 20, Listen: "127.0.0.1:9435", MaxSeries: 500,
		Keep:  agent.Keep{Folder: "/tmp/kept", Bytes: 512 << 20, Age: time.Hour},
		Event: "cpu-clock", Frequency: 49, CountedShare: agent.CountSometimes, Interval: 10 * time.Second,
		Notify:   func(notice profile.Notice) { log.Print(notice.Kind, notice.Cause) },
		Progress: func(message string) { log.Print(message) },
		Kernel:   onFirstCPU,
		Host:     host.ReadState(machine{fstest.MapFS{"sys/devices/system/cpu/online": online}}),
	})
	log.Fatal(err)
}
