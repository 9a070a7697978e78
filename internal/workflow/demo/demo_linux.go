// Package demo records an example BPF program that is built into hotbee.
package demo

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/cilium/ebpf"

	"hotbee/internal/capture/loader"
	"hotbee/internal/capture/testrun"
	"hotbee/internal/profile"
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
	Path     string
	Notify   func(profile.Notice)
	Progress func(message string)
}

// Record loads the example, attaches it nowhere, and records one thread while
// the kernel feeds it test packets. A ctx that is done ends it early.
func Record(ctx context.Context, options Options) (*record.Summary, error) {
	program, err := load()
	if err != nil {
		return nil, err
	}
	defer program.Close()
	const text = "feeding test packets to %s, a built-in XDP load balancer, for %s"
	options.Progress(fmt.Sprintf(text, Program, options.Busy))
	var summary *record.Summary
	err = testrun.OnOwnThread(func(thread testrun.Thread) (err error) {
		summary, err = recordOn(ctx, thread, program, options)
		return err
	})
	return summary, err
}

func recordOn(
	ctx context.Context, thread testrun.Thread, program *testrun.Program, options Options,
) (*record.Summary, error) {
	session, err := record.Start(record.Options{
		Target:       record.Target{Tids: []int{thread.ID}, NoInherit: true},
		OnlyPrograms: []uint32{program.ID},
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

func load() (*testrun.Program, error) {
	spec, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(object))
	if err != nil {
		return nil, err
	}
	program, err := testrun.Load("the example program", spec, Program)
	if rejection, ok := errors.AsType[*loader.Rejection](err); ok {
		return nil, errors.New("this kernel rejects the example program (see 'hotbee doctor'): " + rejection.Reason())
	}
	return program, err
}

func feed(ctx context.Context, program *testrun.Program, busy time.Duration) error {
	const xdpTX = 3
	// Each call also sleeps while the kernel patches its dispatcher, so batches grow to outweigh that.
	const longBatch = 100 * time.Millisecond
	for batch := 10_000; busy > 0 && ctx.Err() == nil; {
		verdict, perRun, err := program.Repeat(packet(), batch)
		if err != nil {
			return fmt.Errorf("run the example program: %w", err)
		}
		if verdict != xdpTX {
			return fmt.Errorf("the example program returned %d, not XDP_TX", verdict)
		}
		took := max(perRun, 1) * time.Duration(batch)
		busy -= took
		if took < longBatch {
			batch *= 2
		}
	}
	return nil
}

// packet is UDP over IPv6, from [2001:db8::1]:40000 to [2001:db8::2]:443.
func packet() []byte {
	const (
		etherTypeIPv6 = 0x86dd
		protocolUDP   = 17
		udpHeader     = 8
	)
	frame := make([]byte, 12, 62)
	frame = binary.BigEndian.AppendUint16(frame, etherTypeIPv6)
	frame = append(frame, 6<<4, 0, 0, 0, 0, udpHeader, protocolUDP, 64)
	for _, last := range []byte{1, 2} {
		frame = append(frame, []byte{0x20, 0x01, 0x0d, 0xb8, 15: last}...)
	}
	for _, field := range []uint16{40000, 443, udpHeader, 0} {
		frame = binary.BigEndian.AppendUint16(frame, field)
	}
	return frame
}
