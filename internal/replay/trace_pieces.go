package replay

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"slices"
	"sort"

	"hotbee/internal/format/intelpt"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/timeline"
)

// tracePiece is a part of an AUXTRACE record's payload that at most one AUX record announced.
type tracePiece struct {
	section, payload perfdata.Section
	// A ring has a cpu, or else it follows the thread tid. With a cpu, tid is the thread that ran at the piece's end.
	cpu, tid int32
	// The piece was written between two moments. time is that of its end, or 0.
	earliest, latest timeline.Moment
	time             uint64
	reference        uint64
	continues, lost  bool
	// announced says that an AUX record gave its end, and flags are that record's.
	announced bool
	flags     uint64
	// traceID is the CoreSight source that is current at its start.
	traceID uint8
}

// rings returns the pieces of each AUX ring, in order.
func (x *traceIndex) rings() [][]tracePiece {
	byRing := map[uint32][]savedTrace{}
	for _, saved := range x.saved {
		byRing[saved.Ring] = append(byRing[saved.Ring], saved)
	}
	var rings [][]tracePiece
	for _, ring := range slices.Sorted(maps.Keys(byRing)) {
		saved := byRing[ring]
		written := x.writtenOn[saved[0].CPU]
		if saved[0].CPU < 0 || len(written) == 0 && len(byRing) == 1 {
			written = x.writtenBy[saved[0].Tid]
		}
		if x.isSnapshot() {
			rings = append(rings, x.snapshots(saved))
		} else {
			rings = append(rings, x.cut(saved, written))
		}
	}
	return rings
}

func (x *traceIndex) isSnapshot() bool {
	return x.info.IntelPT != nil && x.info.IntelPT.Snapshot || x.info.CoreSight != nil && x.info.CoreSight.Snapshot
}

// wholePiece is all of a payload, timed by when the recorder saved it.
func (x *traceIndex) wholePiece(saved *savedTrace) tracePiece {
	p := tracePiece{section: saved.payload, payload: saved.payload, cpu: saved.CPU, tid: saved.Tid, reference: saved.Reference, latest: saved.position}
	if x.r.timed {
		if p.latest = timeline.Forever - 1; x.info.IntelPT != nil && x.clock.HasZero && saved.Reference != 0 {
			p.latest = x.clock.Time(saved.Reference)
		}
	}
	return p
}

// cut parts a ring's payloads where AUX records end, as those give times and tell of losses.
func (x *traceIndex) cut(saved []savedTrace, written []writtenTrace) []tracePiece {
	end := func(w *writtenTrace) uint64 { return w.Offset + w.Size }
	slices.SortStableFunc(written, func(a, b writtenTrace) int { return cmp.Compare(end(&a), end(&b)) })
	lostAt := map[uint64]bool{}
	for i := range written {
		if written[i].Flags&(perfdata.AuxTruncated|perfdata.AuxPartial|perfdata.AuxCollision) != 0 {
			lostAt[end(&written[i])] = true
		}
	}
	var pieces []tracePiece
	var reached uint64
	var earliest timeline.Moment
	for i := range saved {
		s := &saved[i]
		stop := s.Offset + min(uint64(s.payload.Size), ^s.Offset)
		// What is within 8 bytes of the end of the payload is the end of the data, and padding follows.
		firstEndAfter := func(offset uint64) int {
			return sort.Search(len(written), func(i int) bool { return end(&written[i]) > offset })
		}
		if last := firstEndAfter(stop) - 1; i+1 < len(saved) && stop-saved[i+1].Offset < 8 {
			stop = saved[i+1].Offset
		} else if last >= 0 && stop-end(&written[last]) < 8 {
			stop = end(&written[last])
		}
		for at := s.Offset; at < stop; at = reached {
			p := x.wholePiece(s)
			p.continues, p.lost = len(pieces) > 0 && at == reached && !lostAt[at], len(pieces) > 0 && lostAt[reached]
			p.lost = p.lost || len(pieces) > 0 && at > reached && x.info.IntelPT != nil
			reached = stop
			if next := firstEndAfter(at); next < len(written) {
				w := &written[next]
				reached, p.latest, p.time, p.flags, p.announced = min(stop, end(w)), w.at, w.Origin.Time, w.Flags, true
				if p.cpu >= 0 && w.Origin.Tid >= 0 {
					p.tid = w.Origin.Tid
				}
			}
			p.section.Offset, p.section.Size = p.section.Offset+int64(at-s.Offset), int64(reached-at)
			if len(pieces) > 0 && pieces[len(pieces)-1].latest < p.latest {
				earliest = pieces[len(pieces)-1].latest
			}
			p.earliest, pieces = earliest, append(pieces, p)
		}
	}
	if lostAt[reached] && len(pieces) > 0 {
		p := pieces[len(pieces)-1]
		p.section.Size, p.continues, p.lost = 0, false, true
		pieces = append(pieces, p)
	}
	return pieces
}

// maxSnapshot bounds the snapshots that are compared in memory. It is far above what a kernel gives a ring.
const maxSnapshot = 256 << 20

// snapshots takes from each copy of a ring only what the copy before lacks.
func (x *traceIndex) snapshots(saved []savedTrace) []tracePiece {
	var pieces []tracePiece
	var before []byte
	for i := range saved {
		p := x.wholePiece(&saved[i])
		var data []byte
		if len(saved) > 1 && p.section.Size <= maxSnapshot {
			// Decoding reports what cannot be read.
			data, _ = io.ReadAll(x.r.File.Reader(p.section))
		}
		if shared, padding := overlap(before, data); shared > 0 {
			last := &pieces[len(pieces)-1].section
			padding = min(padding, int(last.Size))
			last.Size -= int64(padding)
			p.section.Offset, p.section.Size, p.continues = p.section.Offset+int64(shared), p.section.Size-int64(shared), true
		}
		before, pieces = data, append(pieces, p)
	}
	return pieces
}

// overlap finds the end of an older snapshot in a newer one. It returns how many of the
// newer one's bytes are not new, and how many of the older one's are padding.
func overlap(older, newer []byte) (shared, padding int) {
	// The oldest bytes may have been overwritten while they were copied, so the search starts at a PSB if there is one.
	const probeSize, maxTries = 32, 64
	anchor := max(0, bytes.Index(newer, intelpt.SyncPattern))
	probe := newer[anchor:min(len(newer), anchor+probeSize)]
	for from, tries := 0, 0; len(probe) == probeSize && tries < maxTries; tries++ {
		found := bytes.Index(older[from:], probe)
		if found < 0 {
			break
		}
		tail, rest, same := older[from+found:], newer[anchor:], 0
		for same < min(len(tail), len(rest)) && tail[same] == rest[same] {
			same++
		}
		if left := tail[same:]; len(left) < 8 && len(bytes.Trim(left, "\x00")) == 0 {
			return anchor + same, len(left)
		}
		from += found + 1
	}
	return 0, 0
}
