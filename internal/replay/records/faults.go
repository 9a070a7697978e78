package records

import "hotbee/internal/profile"

// MaxWarnings bounds a list of warnings whose length the file decides.
const MaxWarnings = 50

// Faults counts records that could not be decoded, and keeps the first.
type Faults struct {
	Count  int
	offset int64
	first  error
}

// Add counts the record at an offset of the file.
func (f *Faults) Add(offset int64, err error) {
	f.Merge(Faults{Count: 1, offset: offset, first: err})
}

// Merge adds another goroutine's faults.
func (f *Faults) Merge(other Faults) {
	if f.Count == 0 || other.Count > 0 && other.offset < f.offset {
		f.offset, f.first = other.offset, other.first
	}
	f.Count += other.Count
}

// Warnings describes the faults, if there are any.
func (f *Faults) Warnings() []profile.Notice {
	if f.Count == 0 {
		return nil
	}
	return []profile.Notice{{
		Kind: profile.MalformedRecords, Count: uint64(f.Count), Offset: uint64(f.offset), Cause: f.first.Error(),
	}}
}
