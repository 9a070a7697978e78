package agent

import (
	"slices"
	"testing"
	"time"

	"hotbee/internal/profile"
	"hotbee/internal/view/metrics"
	"hotbee/internal/workflow/record"
)

func TestEachKindOfLossIsToldOnce(t *testing.T) {
	var told []profile.NoticeKind
	a := &agent{
		options:      Options{Notify: func(notice profile.Notice) { told = append(told, notice.Kind) }},
		store:        metrics.NewStore(2, CountNever),
		shelf:        &shelf{Keep: Keep{Folder: t.TempDir()}},
		complainedAt: map[profile.NoticeKind]time.Time{},
	}
	for range 3 {
		a.deliver(record.Window{Data: []byte("no recording")})
	}
	if want := []profile.NoticeKind{profile.ProfileLost, profile.RecordingNotKept}; !slices.Equal(told, want) {
		t.Errorf("got %v, want %v", told, want)
	}
}
