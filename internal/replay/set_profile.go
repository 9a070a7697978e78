package replay

import (
	"errors"
	"fmt"

	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/timeline"
)

// Profile resolves the samples and sums them. That of several recordings is on the wall clock, and its counts are
// already cut to the period.
func (s *Set) Profile(q Query) (*profile.Profile, error) {
	if s.IsSingle() {
		return s.profileOnly(q)
	}
	grid, err := s.newGrid(&q)
	if err != nil {
		return nil, err
	}
	merger := profile.NewMerger()
	warnings, err := s.eachMember(q, s.progress, func(m *openMember, q Query) ([]profile.Notice, error) {
		if len(m.scanned.TestRuns) > 0 || m.Bench() != nil {
			return nil, fmt.Errorf("%s holds the timings of 'hotbee run', 'bench' or 'verify', which do not add up "+
				"with other recordings; name it on its own", m.Name)
		}
		part := profile.Part{Name: m.Name, Offset: m.offset}
		part.File = func(object *profile.Object) int { return s.binaries.number(m.Recording, object) }
		grid.place(m, &q, &part)
		var err error
		part.Profile, err = m.Profile(q)
		if err != nil {
			return nil, unreadable{err}
		}
		s.kernelFunctions.add(m.Recording, part.Profile)
		part.Covered = s.period.covered(m.covers.Shift(m.offset))
		return part.Warnings, merger.Add(part)
	})
	if err != nil {
		return nil, err
	}
	p := merger.Finish()
	if grid.width != 0 {
		p.Start, p.BucketWidth = grid.Start, grid.width
		p.End = max(p.End, p.Start)
	}
	for _, warning := range warnings {
		switch warning.Kind {
		case profile.RecordingLeftOut, profile.MoreDamage:
			p.Losses.Incomplete = true
		case profile.MissedCode:
			// Many windows may lack one program, and another may have it.
			warning.Count = min(warning.Count, uint64(p.Losses.Programs))
			if warning.Count == 0 {
				continue
			}
		}
		p.Warnings = append(p.Warnings, warning)
	}
	return p, nil
}

func (s *Set) profileOnly(q Query) (*profile.Profile, error) {
	covered, err := s.narrow(&q)
	if err != nil {
		return nil, err
	}
	p, err := s.First.Profile(q)
	if err != nil {
		return nil, err
	}
	p.Covered = covered
	return p, nil
}

// Binary opens the file behind a user object of one of the set's profiles. The set closes it.
func (s *Set) Binary(object *profile.Object) (*binaries.Binary, error) {
	if s.IsSingle() {
		return s.First.Binary(object)
	}
	return s.binaries.open(object, s.options)
}

// binaryIndex numbers the user binaries of several recordings, and remembers a recording that has each.
type binaryIndex struct {
	numbers map[binaryKey]int
	origins []binaryOrigin
	// reopened has the recordings that a binary was asked of, by path.
	reopened map[string]*Recording
}

// binaryKey has either a build ID, or the host and the inode.
type binaryKey struct {
	path, buildID, host string
	inode               timeline.Inode
}

type binaryOrigin struct {
	recording string
	object    *profile.Object
}

func (x *binaryIndex) number(r *Recording, object *profile.Object) int {
	key := binaryKey{path: object.Path, buildID: string(object.BuildID)}
	if key.buildID == "" {
		key.host = r.File.Header.Hostname
		key.inode = r.scanned.Tasks.Files[object.File].Inode
	}
	if x.numbers == nil {
		x.numbers = map[binaryKey]int{}
	}
	number, known := x.numbers[key]
	if !known {
		number = len(x.origins)
		x.numbers[key] = number
		x.origins = append(x.origins, binaryOrigin{})
	}
	// The latest recording is the last to be removed.
	x.origins[number] = binaryOrigin{r.Name, object}
	return number
}

func (x *binaryIndex) open(object *profile.Object, options Options) (*binaries.Binary, error) {
	if object.Kind != profile.KindUser || object.File >= len(x.origins) {
		return nil, binaries.ErrNoFile
	}
	origin := x.origins[object.File]
	r, err := x.reopen(origin.recording, options)
	if err != nil {
		return nil, err
	}
	return r.Binary(origin.object)
}

func (x *binaryIndex) reopen(path string, options Options) (*Recording, error) {
	if x.reopened == nil {
		x.reopened = map[string]*Recording{}
	}
	if x.reopened[path] == nil {
		r, err := Open(path, options)
		if err != nil {
			return nil, err
		}
		x.reopened[path] = r
	}
	return x.reopened[path], nil
}

func (x *binaryIndex) close() (err error) {
	for _, r := range x.reopened {
		err = errors.Join(err, r.Close())
	}
	return err
}
