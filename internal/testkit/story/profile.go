package story

import (
	"testing"

	"hotbee/internal/profile"
	"hotbee/internal/replay"
)

// Profile writes the story as a recording, and reads that back.
func (s *Story) Profile(t testing.TB, query replay.Query) *profile.Profile {
	t.Helper()
	recording, err := replay.OpenBytes("test", s.Bytes(t), replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer recording.Close()
	p, err := recording.Profile(query)
	if err != nil {
		t.Fatal(err)
	}
	return p
}
