package jsonview_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"testing"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/story"
	"hotbee/internal/view/jsonview"
)

// keptAndMissed has a program that was there before the recording, and one that was gone before it could be copied.
func keptAndMissed(t *testing.T) *replay.Recording {
	t.Helper()
	s := story.New()
	s.Keep(&story.Program{ID: 1, Name: "kept", Addr: story.JITStart, Lines: []string{"work();"}})
	s.Announce(unsampled("missed"), 7, 3, perfdata.BPFLoad)
	s.Announce(unsampled("missed"), 7, 4, perfdata.BPFUnload)
	r, err := replay.OpenBytes("test", s.Bytes(t), replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func TestWhatIsUnknownOfAProgramIsNull(t *testing.T) {
	programs := inventory.Recorded(keptAndMissed(t)).List
	d := printed(t, func(w io.Writer) error { return jsonview.ProgramDetails(w, programs) })
	d.at("0").expect(map[string]string{
		"name": `"kept"`, "insns": "1", "uid": "0", "gpl_compatible": "false", "map_ids": "[]", "maps": "[]",
		"jit_size":   fmt.Sprint(story.LineSize),
		"jit_sha256": fmt.Sprintf(`"%x"`, sha256.Sum256(make([]byte, story.LineSize))),
		"owner":      "null", "runs": "null",
	})
	d.at("1").expect(map[string]string{
		"name": `"missed"`, "insns": "null", "uid": "null", "gpl_compatible": "null", "map_ids": "null", "maps": "null",
		"type": "null", "jit_size": "null", "jit_sha256": "null", "functions": "null",
	})
}

func TestWhatAHeaderLacksIsNull(t *testing.T) {
	r := keptAndMissed(t)
	printed(t, func(w io.Writer) error { return jsonview.Header(w, r) }).expect(map[string]string{
		"arch": `"x86_64"`, "hostname": "null", "cpus": "null", "events": `["cpu-clock"]`,
		"programs.0.missed": "false", "programs.0.loaded": "null", "programs.0.unloaded": "null",
		"programs.1.missed": "true", "programs.1.loaded": "3", "programs.1.unloaded": "4",
	})
}
