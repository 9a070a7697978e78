package replay_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/story"
)

type leafPrinter struct{}

func (leafPrinter) Append(out []byte, e *replay.Event) ([]byte, error) {
	return fmt.Appendf(out, "%d:%s:%s ", e.Origin.Time, e.Comm, e.Leaf.Function.Name), nil
}

func endRound(s *story.Story) {
	s.Records = perfdata.Record{Type: perfdata.RecordFinishedRound}.Append(s.Records)
}

func endBatch(s *story.Story) { s.Annex(&annex.Symbols{Path: annex.KernelPath}) }

// pipeOf returns a story's records in the pipe format, and empties the story.
func pipeOf(t testing.TB, s *story.Story) []byte {
	var pipe bytes.Buffer
	events := []perfdata.Event{{Attr: s.Attr, IDs: []uint64{1}}}
	w, err := perfdata.NewPipeWriter(&pipe, events, s.Header.Features(events))
	if err != nil {
		t.Fatal(err)
	}
	w.Write(s.Records)
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	s.Records = nil
	return pipe.Bytes()
}

func printLeaves(out io.Writer, r *replay.Recording) ([]profile.Notice, error) {
	defer r.Close()
	return r.Stream(out, replay.Query{}, nil, func() replay.Printer { return leafPrinter{} })
}

func printStream(out io.Writer, in io.Reader) ([]profile.Notice, error) {
	r, err := replay.Follow("-", in, replay.Options{})
	if err != nil {
		return nil, err
	}
	return printLeaves(out, r)
}

func TestFollowPrintsWhatIsInOrderAndNamedBeforeThePipeEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, pipe := io.Pipe()
		var out strings.Builder
		go func() {
			if _, err := printStream(&out, in); err != nil {
				t.Error(err)
			}
		}()
		s := story.New()
		deliver := func(data []byte, want string) {
			t.Helper()
			_, _ = pipe.Write(data) // what is printed tells
			s.Records = nil
			time.Sleep(time.Second)
			synctest.Wait()
			if out.String() != want {
				t.Errorf("printed %q, want %q", out.String(), want)
			}
		}
		endBatch(s)
		s.Exec(7, 1, "agent")
		s.Sample(7, 20, 0x1010)
		endRound(s)
		deliver(pipeOf(t, s), "")

		// An older sample, and the mapping and the name of both, come a round late.
		s.Sample(7, 10, 0x1010)
		s.Map(7, 2, 0x1000, "/bin/agent", "main")
		program := &story.Program{ID: 1, Name: "filter", Addr: story.JITStart, Lines: []string{"hash();"}}
		s.Load(program, 7, 25)
		s.Sample(7, 30, program.Line(1))
		endRound(s)
		endBatch(s)
		deliver(s.Records, "")

		endRound(s)
		endBatch(s)
		deliver(s.Records, "10:agent:main 20:agent:main ")

		s.Exec(7, 35, "other")
		s.Sample(7, 40, s.Kernel("memcpy"))
		endBatch(s)
		half := len(s.Records) - 3
		rest := s.Records[half:]
		deliver(s.Records[:half], "10:agent:main 20:agent:main ")
		deliver(rest, "10:agent:main 20:agent:main 30:agent:filter ")

		pipe.Close()
		deliver(nil, "10:agent:main 20:agent:main 30:agent:filter 40:other:memcpy ")
	})
}

func roundsStory(t testing.TB, isMarked bool) []byte {
	s := story.New()
	if isMarked {
		endBatch(s)
	}
	s.Exec(7, 1, "agent")
	for round := range uint64(4) {
		s.Sample(7, 10*round+25, s.Kernel(fmt.Sprint("late", round)))
		s.Sample(7, 10*round+12, s.Kernel("early"))
		endRound(s)
		if isMarked {
			endBatch(s)
		}
	}
	return pipeOf(t, s)
}

func TestFollowAgreesWithReadingAllWhereverThePipeEnds(t *testing.T) {
	for _, isMarked := range []bool{true, false} {
		pipe := roundsStory(t, isMarked)
		for size := len(pipe); size > 0; size -= 7 {
			var got, want strings.Builder
			gotWarnings, gotErr := printStream(&got, iotest.HalfReader(bytes.NewReader(pipe[:size])))
			var wantWarnings []profile.Notice
			r, wantErr := replay.Open("-", replay.Options{Stdin: bytes.NewReader(pipe[:size])})
			if wantErr == nil {
				wantWarnings, wantErr = printLeaves(&want, r)
			}
			if got.String() != want.String() || fmt.Sprint(gotWarnings, gotErr) != fmt.Sprint(wantWarnings, wantErr) {
				t.Fatalf("of %d bytes: got %q %v %v, want %q %v %v", size,
					got.String(), gotWarnings, gotErr, want.String(), wantWarnings, wantErr)
			}
		}
		r, err := replay.Follow("-", bytes.NewReader(pipe), replay.Options{})
		if err != nil || r.IsFollowed() != isMarked {
			t.Fatalf("with marks %v, following is the reverse, or fails: %v", isMarked, err)
		}
		r.Close()
	}
}

func TestFollowReportsAFailureToRead(t *testing.T) {
	broken := io.MultiReader(bytes.NewReader(roundsStory(t, true)), iotest.ErrReader(io.ErrClosedPipe))
	if _, err := printStream(io.Discard, broken); err == nil || !strings.Contains(err.Error(), "closed pipe") {
		t.Errorf("got %v", err)
	}
}

// slowReader makes a delivery of each piece.
type slowReader struct{ pieces [][]byte }

func (r *slowReader) Read(p []byte) (int, error) {
	if len(r.pieces) == 0 {
		return 0, io.EOF
	}
	time.Sleep(time.Second)
	n := copy(p, r.pieces[0])
	r.pieces = r.pieces[1:]
	return n, nil
}

func FuzzFollow(f *testing.F) {
	f.Add(roundsStory(f, true), uint8(30))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		synctest.Test(t, func(*testing.T) {
			pieces := slices.Collect(slices.Chunk(data, 1+int(size)))
			_, _ = printStream(io.Discard, &slowReader{pieces}) // it must only end, and not panic
			time.Sleep(time.Duration(len(pieces)+1) * time.Second)
		})
	})
}

func TestSamplesBeforeTheirEventKeepTheirTimes(t *testing.T) {
	s := story.New()
	start := pipeOf(t, s)
	const samples = 20_000 // several blocks
	for i := range uint64(samples) {
		s.Sample(7, 1+samples-i, 0x1010)
	}
	const pipeHeader = 16
	late := slices.Concat(start[:pipeHeader], s.Records, start[pipeHeader:])
	r, err := replay.OpenBytes("late", late, replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	firstHalf := replay.Query{OnlyTimes: []replay.TimeRange{{Relative: true, ToShare: 0.5}}}
	if taken := profileOf(t, r, firstHalf).Events[0].Samples; taken != samples/2-1 {
		t.Errorf("the first half has %d of %d samples", taken, samples)
	}
	var got, want strings.Builder
	if _, err := printLeaves(&got, r); err != nil {
		t.Fatal(err)
	}
	for i := range samples {
		fmt.Fprintf(&want, "%d::7:0x0000000000001010 ", 2+i)
	}
	if got.String() != want.String() {
		t.Errorf("printed %.200s…, want %.200s…", got.String(), want.String())
	}
}
