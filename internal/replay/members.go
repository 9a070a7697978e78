package replay

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
)

// WindowName is the layout of the names that the agent gives its windows: their ends in UTC, so that they sort by age.
const WindowName = "hotbee-20060102T150405.000Z.data"

// member is one recording of a set, and what is known of it without reading it.
type member struct {
	path string
	// span is on the wall clock. Either end is 0 while it is unknown.
	span profile.Span
	// identity is equal for copies of one recording. It is zero if unknown.
	identity identity
	// fault says why it cannot be read.
	fault error
}

type identity struct {
	host, command string
	start         uint64
}

// IsFolderOfRecordings tells such a folder from one that is a single recording, as perf's --threads and --kcore make.
func IsFolderOfRecordings(path string) bool {
	folder, err := os.Stat(path)
	if err != nil || !folder.IsDir() || path == "-" {
		return false
	}
	data, err := os.Stat(filepath.Join(path, "data"))
	return err != nil || data.IsDir()
}

// listMembers finds the recordings that some paths name, each once.
func listMembers(paths []string) ([]*member, error) {
	var members []*member
	seen := map[string]bool{}
	for _, path := range paths {
		found, err := membersAt(path)
		if err != nil {
			return nil, err
		}
		for _, m := range found {
			absolute, _ := filepath.Abs(m.path)
			if !seen[absolute] {
				members = append(members, m)
			}
			seen[absolute] = true
		}
	}
	return members, nil
}

func membersAt(path string) ([]*member, error) {
	info, err := os.Stat(path)
	switch {
	case path == "-", err == nil && !info.IsDir() && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a stream, which can be read only on its own; save it to a file first", path)
	case err != nil:
		return nil, records.CannotRead(path, err)
	case !IsFolderOfRecordings(path):
		return []*member{newMember(path)}, nil
	}
	members := membersIn(path)
	if len(members) == 0 {
		return nil, fmt.Errorf("cannot read %s: it is a folder, and holds no recording", path)
	}
	return members, nil
}

// membersIn passes over hidden names, which files have while they are copied, and links to folders, which may loop.
func membersIn(folder string) (members []*member) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return []*member{{path: folder, fault: records.CannotRead(folder, err)}}
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() && IsFolderOfRecordings(path):
			members = append(members, membersIn(path)...)
		case entry.IsDir(), isMeantAsRecording(path, entry):
			members = append(members, newMember(path))
		}
	}
	return members
}

// isMeantAsRecording goes by the name first, so that a damaged recording is not passed over in silence.
func isMeantAsRecording(path string, entry fs.DirEntry) bool {
	return entry.Type().IsRegular() && filepath.Ext(path) == ".data" || perfdata.IsRecording(path)
}

func newMember(path string) *member {
	m := &member{path: path}
	if end, err := time.Parse(WindowName, filepath.Base(path)); err == nil {
		m.span.End = uint64(end.Add(time.Millisecond).UnixNano()) // the name has dropped the rest
	}
	return m
}

// peek finds when a recording starts. Of one that hotbee wrote to a file, it reads the header and one record.
func (m *member) peek() {
	if m.fault != nil || m.span.Start != 0 {
		return
	}
	file, err := perfdata.Open(m.path)
	if err != nil {
		m.fault = records.CannotRead(m.path, err)
		return
	}
	defer file.Close()
	offset, hasClock := wallOffset(&file.Header)
	start := startOf(file)
	if !hasClock || start == 0 {
		m.measure()
		return
	}
	m.span.Start = start + offset
	m.identity = identity{file.Header.Hostname, strings.Join(file.Header.CommandLine, " "), m.span.Start}
	if m.span.End < m.span.Start {
		m.span.End = 0
	}
}

// startOf returns the time in the Start annex, or 0.
func startOf(file *perfdata.File) uint64 {
	record, ok := file.FirstRecord()
	if !ok || !annex.Is(record) {
		return 0
	}
	encoded, done, _ := new(annex.Assembler).Add(record)
	var start annex.Start
	if !done || encoded.Kind != annex.KindStart || encoded.Decode(&start) != nil {
		return 0
	}
	return start.Time
}

// measure finds both ends of a recording, by reading it if need be.
func (m *member) measure() {
	if m.fault != nil || m.span.Start != 0 && m.span.End != 0 {
		return
	}
	opened, err := m.open(Options{})
	if err != nil {
		m.fault = err
		return
	}
	defer opened.Close()
	m.span = opened.covers.Shift(opened.offset)
}

// openMember is a recording with its place on the wall clock.
type openMember struct {
	*Recording
	covers profile.Span // on its own clock
	offset uint64
}

// open takes a recording without a wall clock to have ended when its file was last written.
func (m *member) open(options Options) (*openMember, error) {
	if m.fault != nil {
		return nil, m.fault
	}
	info, err := os.Stat(m.path)
	if err != nil {
		return nil, records.CannotRead(m.path, err)
	}
	r, err := Open(m.path, options)
	if err != nil {
		return nil, err
	}
	covers := r.span()
	offset, hasClock := wallOffset(&r.File.Header)
	if !hasClock {
		offset = uint64(info.ModTime().UnixNano()) - covers.End
	}
	return &openMember{r, covers, offset}, nil
}
