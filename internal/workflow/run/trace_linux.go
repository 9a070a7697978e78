package run

import (
	"context"
	"errors"
	"fmt"

	"hotbee/internal/analysis/softtrace"
	"hotbee/internal/capture/testrun"
	"hotbee/internal/compile/instrument"
	"hotbee/internal/compile/object"
	"hotbee/internal/profile"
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
	trace := softtrace.New(blocks)
	b := &bench{options: &options}
	var counts []uint64
	err = testrun.OnOwnThread(func(thread testrun.Thread) error {
		defer b.close()
		b.thread = thread
		err := b.load(in, []*Version{copied})
		if rejection, ok := errors.AsType[*object.Rejection](err); ok {
			return &CopyRejection{rejection}
		}
		if err != nil {
			return err
		}
		counts, err = b.subjects[0].trace(ctx, trace, len(blocks))
		return err
	})
	if err != nil {
		return nil, err
	}
	trace.File = copied.object.Path
	trace.Program = copied.program
	trace.Input = b.subjects[0].result.Input
	trace.Finish(counts, described.InlinedCalls)
	return trace, nil
}

// CopyRejection is the verifier's refusal of the instrumented copy of a program that it accepts.
type CopyRejection struct{ *object.Rejection }

func (r *CopyRejection) Error() string {
	const text = "cannot trace %s: the verifier accepts it, but rejects the instrumented copy, " +
		"which is longer and may need 16 bytes more stack in each function: %s\n" +
		"Run it without --trace to profile it. -v shows the verifier's whole log."
	return fmt.Sprintf(text, r.Program, r.Reason)
}

func (r *CopyRejection) Unwrap() error { return r.Rejection }

// instrumented loads the original first and never runs it, so that a fault of its own is not blamed on the copy.
func instrumented(version *Version, in *input) (*Version, []instrument.Block, error) {
	original := &subject{Version: version}
	defer original.close()
	// What there is to say is said when the copy is loaded.
	if err := original.load(in, func(profile.Notice) {}); err != nil {
		return nil, nil, err
	}
	spec, blocks, err := instrument.Collection(original.spec)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot trace %w", err)
	}
	copied := *version
	file := *version.object
	copied.object = &file
	file.Spec = spec
	return &copied, blocks, nil
}

// trace returns how often each block ran.
func (s *subject) trace(ctx context.Context, trace *softtrace.Trace, blocks int) ([]uint64, error) {
	written, err := s.loaded.Trace()
	if err != nil {
		return nil, fmt.Errorf("cannot read the trace: %w", err)
	}
	for i := range s.driver.Inputs() {
		if ctx.Err() != nil {
			return nil, errors.New("interrupted before there was a result")
		}
		verdict, err := s.driver.Step(i)
		if err != nil {
			return nil, s.cannotRun(err)
		}
		log, length, err := written.TakeLog()
		if err == nil {
			err = trace.Add(log, length, verdict)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the trace: %w", err)
		}
	}
	return written.Counts(blocks)
}
