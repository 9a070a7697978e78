package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
)

// Set is what a user names to be read: one recording, or several that add up, within a period.
// Several are read one at a time, and one that cannot be read is left out with a warning.
type Set struct {
	// Name is for messages.
	Name string
	// First is the only recording, or one that stands for the rest where a view asks how they were made.
	First *Recording

	period Period
	// several is nil if First is all there is.
	*several
}

// several is what the sets made from one list of paths share.
type several struct {
	members         []*member
	options         Options
	progress        func(done, total int64)
	binaries        binaryIndex
	kernelFunctions kernelIndex
}

// SetOf is all of one recording.
func SetOf(r *Recording) *Set { return &Set{Name: r.Name, First: r} }

// OpenSet opens recordings and folders of them. Progress hears of recordings, not bytes, if there are several.
func OpenSet(paths []string, period Period, options Options) (*Set, error) {
	if len(paths) == 1 && !IsFolderOfRecordings(paths[0]) {
		r, err := Open(paths[0], options)
		if err != nil {
			return nil, err
		}
		return &Set{Name: r.Name, First: r, period: period}, nil
	}
	members, err := listMembers(paths)
	if err != nil {
		return nil, err
	}
	s := &Set{
		Name:    strings.Join(paths, " + "),
		period:  period,
		several: &several{members: members, options: options, progress: options.Progress, kernelFunctions: kernelIndex{}},
	}
	s.options.Progress = nil
	// The newest is the last that the agent would remove.
	chosen := s.choose()
	slices.Reverse(chosen)
	for _, m := range chosen {
		opened, err := m.open(s.options)
		if err == nil {
			s.First = opened.Recording
			return s, nil
		}
		m.fault = err
	}
	switch {
	case len(chosen) == 0:
		return nil, s.missed()
	case len(paths) == 1:
		return nil, fmt.Errorf("cannot read %s: it is a folder, and no recording in it opens: %w", s.Name, chosen[0].fault)
	}
	return nil, chosen[0].fault
}

// Split cuts the set's period in two. Only the receiver is to be closed.
func (s *Set) Split(at time.Time) (before, after *Set) {
	before, after = new(*s), new(*s)
	before.period.Until = at
	after.period.Since = at
	return before, after
}

// Period is the time that the set is read for.
func (s *Set) Period() Period { return s.period }

// IsSingle reports whether First is all there is.
func (s *Set) IsSingle() bool { return s.several == nil }

// Close releases the recordings that are open.
func (s *Set) Close() error {
	if s.IsSingle() {
		return s.First.Close()
	}
	return errors.Join(s.First.Close(), s.binaries.close())
}

// narrow adds the period to a query of the only recording, and returns how much of it that covers.
func (s *Set) narrow(q *Query) (covered uint64, _ error) {
	if s.period.IsAll() {
		return 0, nil
	}
	offset, hasClock := wallOffset(&s.First.File.Header)
	if !hasClock {
		return 0, fmt.Errorf("cannot choose a time in %s: %w; use --time", s.Name, errNoWallClock)
	}
	covers := s.First.span()
	if !s.period.meets(covers.Shift(offset)) {
		return 0, s.period.missed(s.Name, covers.Shift(offset))
	}
	q.OnlyTimes = s.period.onClock(offset)
	return s.period.covered(covers.Shift(offset)), nil
}

// Each visits the recordings in the order of their starts, each with the query for its part of the period.
// It adds up the warnings that visit returns. An error of visit's ends it.
func (s *Set) Each(q Query, visit func(*Recording, Query) ([]profile.Notice, error)) ([]profile.Notice, error) {
	if s.IsSingle() {
		if _, err := s.narrow(&q); err != nil {
			return nil, err
		}
		return visit(s.First, q)
	}
	return s.eachMember(q, nil, func(m *openMember, q Query) ([]profile.Notice, error) { return visit(m.Recording, q) })
}

// unreadable is an error that concerns one recording, and need not end the reading of the rest.
type unreadable struct{ error }

func (e unreadable) Unwrap() error { return e.error }

type memberVisitor func(*openMember, Query) ([]profile.Notice, error)

func (s *Set) eachMember(q Query, progress func(done, total int64), visit memberVisitor) ([]profile.Notice, error) {
	if len(q.OnlyTimes) > 0 {
		return nil, errors.New("--time is on the clock of one recording; for several, use --since and --until")
	}
	chosen := s.choose()
	if progress == nil {
		progress = func(int64, int64) {}
	}
	defer progress(int64(len(chosen)), int64(len(chosen)))
	var tally profile.NoticeTally
	var firstFault error
	isAnyRead := false
	seen := map[identity]bool{}
	for i, m := range chosen {
		progress(int64(i), int64(len(chosen)))
		if seen[m.identity] {
			tally.Note(m.path, profile.Notice{Kind: profile.RecordingRepeated})
			continue
		}
		isRead, err := s.visitMember(m, q, &tally, visit)
		if fault, ok := errors.AsType[unreadable](err); ok {
			firstFault = cmp.Or(firstFault, fault.error)
			tally.Note(m.path, profile.Notice{Kind: profile.RecordingLeftOut, Cause: causeOf(fault.error)})
		} else if err != nil {
			return tally.Notices(), err
		}
		isAnyRead = isAnyRead || isRead
		seen[m.identity] = isRead && m.identity != identity{}
	}
	switch {
	case isAnyRead:
		return tally.Notices(), nil
	case firstFault != nil:
		return nil, firstFault
	}
	return nil, s.missed()
}

func (s *Set) visitMember(m *member, q Query, tally *profile.NoticeTally, visit memberVisitor) (isRead bool, _ error) {
	opened, err := m.open(s.options)
	if err != nil {
		return false, unreadable{err}
	}
	defer opened.Close()
	if opened.File.Header.Clock == nil && !s.period.IsAll() {
		return false, unreadable{fmt.Errorf("cannot choose a time in %s: %w", m.path, errNoWallClock)}
	}
	m.span = opened.covers.Shift(opened.offset)
	if !s.period.meets(m.span) {
		return false, nil
	}
	q.OnlyTimes = s.period.onClock(opened.offset)
	warnings, err := visit(opened, q)
	if err != nil {
		return false, err
	}
	tally.Add(m.path, opened.Counts[perfdata.RecordSample], warnings)
	return true, nil
}

// causeOf leaves the recording's name out, so that equal faults are told once.
func causeOf(err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return "it was removed before it could be read"
	}
	return cmp.Or(errors.Unwrap(err), err).Error()
}

// choose returns the members that may have something in the period, by their starts.
func (s *Set) choose() (chosen []*member) {
	wanted := s.period.span()
	for _, m := range s.members {
		if m.span.End != 0 && m.span.End < wanted.Start {
			continue
		}
		m.peek()
		if m.span.Start < wanted.End {
			chosen = append(chosen, m)
		}
	}
	slices.SortStableFunc(chosen, func(a, b *member) int { return cmp.Compare(a.span.Start, b.span.Start) })
	return chosen
}

// missed says what span the set has, where the period has none of it.
func (s *Set) missed() error {
	byTime := slices.Clone(s.members)
	slices.SortFunc(byTime, func(a, b *member) int { return cmp.Compare(a.span.End, b.span.End) })
	var has profile.Span
	for _, m := range byTime {
		// Of the windows that are known by name, only the first need be opened.
		if has.Start == 0 || m.span.End == 0 {
			m.measure()
		}
		if m.fault == nil {
			has = has.Join(profile.Span{Start: cmp.Or(m.span.Start, m.span.End), End: m.span.End})
		}
	}
	if has == (profile.Span{}) {
		return cmp.Or(byTime[0].fault, records.CannotRead(s.Name, errNoWallClock))
	}
	return s.period.missed(s.Name, has)
}
