package run

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"

	"github.com/cilium/ebpf"

	"hotbee/internal/analysis/softtrace"
	"hotbee/internal/compile/instrument"
	"hotbee/internal/compile/object"
	"hotbee/internal/symbols/bpfobject"
)

// Trace runs an instrumented copy of the one version that the options name, once on each input.
func Trace(ctx context.Context, options Options) (*softtrace.Trace, error) {
	in, err := readInput(&options)
	if err != nil {
		return nil, err
	}
	versions, _, err := build(&options)
	if err != nil {
		return nil, err
	}
	described, err := bpfobject.New(versions[0].object.Path, versions[0].object.ELF, versions[0].object.Spec)
	if err != nil {
		return nil, err
	}
	copied, blocks, err := instrumented(versions[0], in)
	if err != nil {
		return nil, err
	}
	trace, b := softtrace.New(blocks), &bench{options: &options}
	var counts []uint64
	done := make(chan error)
	go func() {
		// The thread stays locked, and so ends with this goroutine: it may have left the host's network.
		runtime.LockOSThread()
		err := b.load(in, []*Version{copied})
		if rejection, ok := errors.AsType[*object.Rejection](err); ok {
			err = &CopyRejection{rejection}
		} else if err == nil {
			counts, err = b.subjects[0].trace(ctx, trace, len(blocks))
		}
		b.subjects[0].close()
		done <- err
	}()
	if err := <-done; err != nil {
		return nil, err
	}
	trace.File, trace.Program, trace.Input = copied.object.Path, copied.program, b.subjects[0].result.Input
	trace.Finish(counts, described.InlinedCalls)
	return trace, nil
}

// CopyRejection is the verifier's refusal of the instrumented copy of a program that it accepts.
type CopyRejection struct{ *object.Rejection }

func (r *CopyRejection) Error() string {
	return fmt.Sprintf("cannot trace %s: the verifier accepts it, but rejects the instrumented copy, which is longer and may need "+
		"16 bytes more stack in each function: %s\nRun it without --trace to profile it. -v shows the verifier's whole log.", r.Program, r.Reason)
}

func (r *CopyRejection) Unwrap() error { return r.Rejection }

// instrumented loads the original first and never runs it, so that a fault of its own is not blamed on the copy.
func instrumented(version *Version, in *input) (*Version, []instrument.Block, error) {
	original := &subject{Version: version}
	defer original.close()
	// What there is to say is said when the copy is loaded.
	if err := original.load(in, func(string) {}); err != nil {
		return nil, nil, err
	}
	spec, blocks, err := instrument.Collection(original.spec)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot trace %w", err)
	}
	copied, file := *version, *version.object
	copied.object, file.Spec = &file, spec
	return &copied, blocks, nil
}

// trace returns how often each block ran.
func (s *subject) trace(ctx context.Context, trace *softtrace.Trace, blocks int) ([]uint64, error) {
	memory, err := s.loaded.Maps[instrument.MapName].Memory()
	if err != nil {
		return nil, fmt.Errorf("cannot read the trace: %w", err)
	}
	buffer := make([]byte, instrument.LogSize)
	for i := range s.driver.Inputs() {
		if ctx.Err() != nil {
			return nil, errors.New("interrupted before there was a result")
		}
		verdict, err := s.driver.Step(i)
		if err != nil {
			return nil, s.cannotRun(err)
		}
		log, length, err := takeLog(memory, buffer)
		if err == nil {
			err = trace.Add(log, length, verdict)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the trace: %w", err)
		}
	}
	counters, counts := make([]byte, blocks*instrument.CounterSize), make([]uint64, blocks)
	if _, err = memory.ReadAt(counters, instrument.CountersOffset); err == nil {
		_, err = binary.Decode(counters, binary.NativeEndian, counts)
	}
	return counts, err
}

// takeLog empties the ring into buffer, oldest entry first. length also counts the entries that were overwritten.
func takeLog(memory *ebpf.Memory, buffer []byte) (log []byte, length uint64, err error) {
	var header [instrument.LogOffset]byte
	if _, err := memory.ReadAt(header[:], 0); err != nil {
		return nil, 0, err
	}
	written := binary.NativeEndian.Uint64(header[:])
	log = buffer[:min(written, instrument.LogSize)]
	oldest := (written - uint64(len(log))) % instrument.LogSize
	_, olderErr := memory.ReadAt(log[:uint64(len(log))-oldest], int64(instrument.LogOffset+oldest))
	_, newerErr := memory.ReadAt(log[uint64(len(log))-oldest:], instrument.LogOffset)
	_, emptyErr := memory.WriteAt(make([]byte, len(header)), 0)
	return log, written / instrument.LogEntrySize, errors.Join(olderErr, newerErr, emptyErr)
}
