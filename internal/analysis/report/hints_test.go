package report_test

import (
	"testing"

	"hotbee/internal/analysis/report"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/story"
)

func TestOneHintForWhatAProgramLacks(t *testing.T) {
	const app, generated, noCode = 0x1000, 0x9000, 0x77
	for _, c := range []struct {
		comm  string
		stack []uint64
		want  profile.NoticeKind
	}{
		{"app", []uint64{app, app + 64}, ""},
		{"app", []uint64{app}, profile.NoFramePointers},
		{"app", []uint64{app, noCode, noCode}, profile.NoFramePointers},
		{"app", []uint64{generated}, ""},
		{"java", []uint64{generated}, profile.UnnamedJava},
		{"node", []uint64{generated}, profile.UnnamedNode},
	} {
		s := story.New()
		s.Exec(1, 1, c.comm)
		s.Map(1, 2, app, "/bin/app", "work")
		s.Add(&perfdata.Mmap{
			Origin: story.At(1, 3), Misc: perfdata.ModeUser, Pid: 1, Tid: 1, Start: generated, Length: 4096, Path: "//anon",
		})
		for i := range uint64(100) {
			s.Sample(1, 10+i, c.stack...)
		}
		p := s.Profile(t, replay.Query{Stacks: true})
		var got profile.NoticeKind
		for _, hint := range report.Hints(p, p.MainEvent()) {
			got += hint.Kind
		}
		if got != c.want {
			t.Errorf("%s with the stack %x gets %q, want %q", c.comm, c.stack, got, c.want)
		}
	}
}
