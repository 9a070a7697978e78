// Package demo records an example BPF program that is built into hotbee.
package demo

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
	"hotbee/internal/workflow/record"
)

//go:embed balancer.bpf.o
var object []byte

// The example's program, and the function in it that costs most.
const (
	Program     = "balance"
	HotFunction = "pick_backend"
)

// Options describe a demonstration.
type Options struct {
	// Busy is how long the program runs in all.
	Busy time.Duration
	// Path receives the recording. Without one, it stays in memory.
	Path   string
	Notify func(message string)
}

// Record loads the example, attaches it nowhere, and records this thread while
// the kernel feeds it test packets. A ctx that is done ends it early.
func Record(ctx context.Context, options Options) (*record.Summary, error) {
	collection, err := load()
	if err != nil {
		return nil, err
	}
	defer collection.Close()
	program := collection.Programs[Program]
	info, err := program.Info()
	if err != nil {
		return nil, err
	}
	id, _ := info.ID()
	options.Notify(fmt.Sprintf("feeding test packets to %s, a built-in XDP load balancer, for %s", Program, options.Busy))

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	session, err := record.Start(record.Options{
		Target:       record.Target{Tids: []int{unix.Gettid()}, NoInherit: true},
		OnlyPrograms: []uint32{uint32(id)},
		Path:         options.Path,
		CommandLine:  []string{"hotbee", "demo"},
		Notify:       options.Notify,
	})
	if err != nil {
		return nil, err
	}
	feedErr := feed(ctx, program, options.Busy)
	summary, err := session.Stop()
	return summary, errors.Join(feedErr, err)
}

func load() (*ebpf.Collection, error) {
	spec, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(object))
	if err != nil {
		return nil, err
	}
	_ = rlimit.RemoveMemlock() // matters before Linux 5.11 only, and then the load reports it
	collection, err := ebpf.NewCollection(spec)
	if _, rejected := errors.AsType[*ebpf.VerifierError](err); rejected {
		return nil, fmt.Errorf("this kernel rejects the example program (see 'hotbee doctor'): %w", err)
	}
	return collection, host.Explain(err, host.LoadNetworkBPF)
}

func feed(ctx context.Context, program *ebpf.Program, busy time.Duration) error {
	const xdpTX = 3
	// Each call also sleeps while the kernel patches its dispatcher, so batches grow to outweigh that.
	const longBatch = 100 * time.Millisecond
	for batch := 10_000; busy > 0 && ctx.Err() == nil; {
		verdict, perRun, err := program.Benchmark(packet(), batch, nil)
		if err != nil {
			return fmt.Errorf("run the example program: %w", err)
		}
		if verdict != xdpTX {
			return fmt.Errorf("the example program returned %d, not XDP_TX", verdict)
		}
		took := max(perRun, 1) * time.Duration(batch)
		if busy -= took; took < longBatch {
			batch *= 2
		}
	}
	return nil
}

// packet is UDP over IPv6, from [2001:db8::1]:40000 to [2001:db8::2]:443.
func packet() []byte {
	const udpHeader = 8
	frame := make([]byte, 12, 62)
	frame = binary.BigEndian.AppendUint16(frame, unix.ETH_P_IPV6)
	frame = append(frame, 6<<4, 0, 0, 0, 0, udpHeader, unix.IPPROTO_UDP, 64)
	for _, last := range []byte{1, 2} {
		frame = append(frame, []byte{0x20, 0x01, 0x0d, 0xb8, 15: last}...)
	}
	for _, field := range []uint16{40000, 443, udpHeader, 0} {
		frame = binary.BigEndian.AppendUint16(frame, field)
	}
	return frame
}
