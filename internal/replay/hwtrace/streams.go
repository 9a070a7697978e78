package hwtrace

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strings"

	"hotbee/internal/format/coresight"
	"hotbee/internal/format/flow"
	"hotbee/internal/format/intelpt"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/timeline"
)

// stream is one CPU's or thread's trace, and the machine that its decoder sees.
type stream struct {
	*Tracer
	decoder flow.Decoder
	cpu     int32
	// hasTimes says that the trace gives times of its own. Otherwise a step has that of its piece.
	hasTimes bool
	pieces   []piece
	piece    *piece

	// scene is the one last entered, and its thread stays the same in sceneSpan.
	scene     flow.Scene
	sceneSpan timeline.Window
	// estimated says that the scene's moment is only the end of the piece.
	estimated bool
	cache     [256]cachedBlock

	// steps are decoded and wait for their turn.
	steps []flow.Step
	// sinceSample counts instructions, and tick the periods of time.
	sinceSample, tick uint64
}

// source gives the stream's pieces to its decoder, each through a filter.
func (s *stream) source(filter func(*piece, io.Reader) io.Reader) flow.Source {
	s.piece = &s.pieces[0]
	return func() (flow.Piece, bool) {
		if len(s.pieces) == 0 {
			return flow.Piece{}, false
		}
		s.piece, s.pieces = &s.pieces[0], s.pieces[1:]
		s.sceneSpan = timeline.Window{}
		data := filter(s.piece, s.index.file.Reader(s.piece.section))
		return flow.Piece{
			Data: data, Continues: s.piece.continues, Lost: s.piece.lost, Reference: s.piece.reference,
		}, true
	}
}

// Enter implements flow.Machine.
func (s *stream) Enter(time uint64, tid int32) flow.Scene {
	scene := &s.scene
	if s.estimated != (time == 0) {
		s.estimated, s.sceneSpan = time == 0, timeline.Window{}
	}
	if s.estimated {
		scene.Time, scene.Moment = s.piece.time, s.piece.latest
	} else {
		scene.Time, scene.Moment = time, time
	}
	if s.piece.cpu < 0 && s.piece.tid >= 0 {
		// A kernel that keeps no thread ID in the context register leaves a 0 there.
		tid = s.piece.tid
	}
	if tid < 0 && s.sceneSpan.Holds(0, scene.Moment) || tid >= 0 && tid == scene.Tid && s.sceneSpan.End != 0 {
		return *scene
	}
	s.sceneSpan = timeline.Window{End: 1, Until: timeline.Forever}
	if tid < 0 && s.piece.cpu >= 0 && (!s.estimated || !s.piece.announced) {
		tid, s.sceneSpan.Since, s.sceneSpan.Until = s.index.threadOn(s.piece.cpu, scene.Moment)
	}
	if tid < 0 {
		tid = s.piece.tid
	}
	scene.Pid, scene.Tid = s.index.pidOf(tid), tid
	return *scene
}

// timeSource returns what converts a trace's counter, or nil if its times cannot be placed among the records'.
func (t *Tracer) timeSource(hasCounter bool) func(uint64) uint64 {
	hasOtherClock := t.index.Attr().Has(perfdata.FlagUseClockID)
	if !hasCounter || !t.index.clock.HasZero || !t.index.file.Timed || t.options.Timeless || hasOtherClock {
		return nil
	}
	return t.index.clock.Time
}

func (t *Tracer) openIntelPT(info *perfdata.IntelPTInfo) {
	attr := t.index.Attr()
	config := intelpt.Config{
		Nanoseconds: t.timeSource(attr.Config&info.TSCBit != 0), Filtered: outsideFilters(info.Filter),
		MTCPeriod: uint8(attr.Config & info.MTCPeriodBits >> (bits.TrailingZeros64(info.MTCPeriodBits) & 63) & 15),
		TSCRatioN: info.TSCRatioN, TSCRatioD: info.TSCRatioD, NominalRatio: info.MaxNonTurboRatio,
	}
	// With "pt" set, the kernel takes "branch" as it is. Otherwise it always traces branches.
	const passThrough, branches = 1 << 0, 1 << 13
	if attr.Config&(passThrough|branches) == passThrough {
		t.warn(profile.Notice{Kind: profile.TraceWithoutBranches})
	}
	for _, pieces := range t.index.rings() {
		if len(pieces) > 0 {
			s := &stream{Tracer: t, cpu: pieces[0].cpu, hasTimes: config.Nanoseconds != nil, pieces: pieces}
			s.decoder = intelpt.NewDecoder(s.source(func(_ *piece, data io.Reader) io.Reader { return data }), config, s)
			t.streams = append(t.streams, s)
		}
	}
}

// outsideFilters tests addresses against the kernel ranges of an address filter. It returns nil if there are none.
func outsideFilters(filter string) func(uint64) bool {
	var ranges []timeline.Window
	for item := range strings.SplitSeq(filter, ",") {
		var start, size uint64
		_, err := fmt.Sscanf(strings.TrimSpace(item), "filter %v/%v", &start, &size)
		if err == nil && !strings.Contains(item, "@") {
			ranges = append(ranges, timeline.Window{Start: start, End: start + size, Until: timeline.Forever})
		}
	}
	if len(ranges) == 0 {
		return nil
	}
	return func(addr uint64) bool {
		return int64(addr) < 0 && !slices.ContainsFunc(ranges, func(w timeline.Window) bool { return w.Holds(addr, 0) })
	}
}

// unitPieces is what one CoreSight trace unit wrote to one ring.
type unitPieces struct {
	unit   *perfdata.TraceUnit
	pieces []piece
}

func (t *Tracer) openCoreSight() {
	for _, ring := range t.index.rings() {
		units, strangers := t.index.byUnit(ring)
		for _, id := range strangers {
			t.warn(profile.Notice{Kind: profile.TraceOfUnknownSource, Offset: uint64(id)})
		}
		for _, u := range units {
			if u.unit.Kind == perfdata.UnitETMv3 {
				t.warn(profile.Notice{Kind: profile.TraceOfArm32})
				continue
			}
			config, id := unitConfig(u.unit), t.index.traceID(u.unit)
			const timestamps, virtualCounter = 1 << 11, 1
			config.Nanoseconds = t.timeSource(u.unit.Config&timestamps != 0 && u.unit.TimestampSource == virtualCounter)
			s := &stream{Tracer: t, cpu: u.unit.CPU, hasTimes: config.Nanoseconds != nil, pieces: u.pieces}
			if first := &u.pieces[0]; t.index.isUnformatted(first) {
				s.cpu = first.cpu // nothing tells on which CPUs a thread's ring was filled
			}
			s.decoder = coresight.NewDecoder(s.source(func(p *piece, data io.Reader) io.Reader {
				if t.index.isUnformatted(p) {
					return data
				}
				return coresight.NewDeformatter(data, p.traceID, id)
			}), config, s)
			t.streams = append(t.streams, s)
		}
	}
}

func unitConfig(u *perfdata.TraceUnit) coresight.Config {
	return coresight.Config{ConfigR: u.Config, IDR0: u.IDR0, IDR2: u.IDR2, IDR8: u.IDR8, ETE: u.Kind == perfdata.UnitETE}
}

func (x *Index) traceID(u *perfdata.TraceUnit) uint8 {
	if id, known := x.hardwareIDs[u.CPU]; known {
		return uint8(id)
	}
	return uint8(u.TraceID & 0x7f)
}

// unitOf finds the source of a trace ID in a CPU's ring, or for NoID that of its unformatted data.
// Newer kernels number the units of each sink apart, and then say which sink each CPU has.
func (x *Index) unitOf(cpu int32, id uint8) *perfdata.TraceUnit {
	sink := func(cpu int32) uint32 { return uint32(x.hardwareIDs[cpu] >> 8) }
	var best *perfdata.TraceUnit
	bestRank := 0
	for i := range x.info.CoreSight.Units {
		u, rank := &x.info.CoreSight.Units[i], 1
		_, announced := x.hardwareIDs[u.CPU]
		switch {
		case id != coresight.NoID && x.traceID(u) != id:
			continue
		case u.CPU == cpu:
			rank = 4
		case announced && sink(u.CPU) == sink(cpu):
			rank = 3
		case announced:
			rank = 2
		}
		if rank > bestRank {
			best, bestRank = u, rank
		}
	}
	return best
}

// byUnit shares a ring's pieces out among the units that have data in them.
// It also returns the IDs that are no unit's.
func (x *Index) byUnit(ring []piece) (units []*unitPieces, strangers []uint8) {
	// broken has the units whose last piece is followed by a gap, and says whether that is a loss.
	broken := map[*unitPieces]bool{}
	add := func(p piece, id uint8) {
		unit := x.unitOf(p.cpu, id)
		if unit == nil {
			if !slices.Contains(strangers, id) {
				strangers = append(strangers, id)
			}
			return
		}
		at := slices.IndexFunc(units, func(u *unitPieces) bool { return u.unit == unit })
		if at < 0 {
			at = len(units)
			units = append(units, &unitPieces{unit: unit})
		}
		if p.cpu >= 0 && p.cpu != unit.CPU {
			// A sink that CPUs share is emptied into the ring of whichever stops last.
			p.cpu, p.announced = unit.CPU, false
		}
		lost, isBroken := broken[units[at]]
		p.continues, p.lost = !isBroken && len(units[at].pieces) > 0, lost
		units[at].pieces = append(units[at].pieces, p)
		delete(broken, units[at])
	}
	current := uint8(coresight.NoID)
	for _, whole := range ring {
		x.surveyFrames(whole, &current, func(p piece, ids []uint8) {
			for _, u := range units {
				if !p.continues {
					broken[u] = broken[u] || p.lost
				}
			}
			for _, id := range ids {
				add(p, id)
			}
		})
	}
	for _, u := range units {
		if broken[u] {
			u.pieces = append(u.pieces, u.pieces[len(u.pieces)-1].lossAfter())
		}
	}
	slices.SortFunc(units, func(a, b *unitPieces) int { return cmp.Compare(a.unit.CPU, b.unit.CPU) })
	return units, strangers
}

// surveyFrames cuts a piece at its barriers, and shows visit each part with the sources that have data in it.
func (x *Index) surveyFrames(p piece, current *uint8, visit func(piece, []uint8)) {
	if x.isUnformatted(&p) {
		visit(p, []uint8{coresight.NoID})
		return
	}
	if !p.continues {
		*current = coresight.NoID
	}
	var ids []uint8
	frames := bufio.NewReaderSize(x.file.Reader(p.section), int(min(p.section.Size, 64<<10)))
	end := p.section.Offset + p.section.Size
	p.traceID, p.section.Size = *current, 0
	for frame := make([]byte, coresight.FrameSize); ; {
		if _, err := io.ReadFull(frames, frame); err != nil {
			break
		}
		p.section.Size += coresight.FrameSize
		*current = coresight.Unpack(frame, *current, func(_ int, id uint8, _ byte) {
			if coresight.IsSource(id) && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		})
		if coresight.IsBarrier(frame) {
			visit(p, ids)
			p.section.Offset, p.section.Size = p.section.Offset+p.section.Size, 0
			p.traceID = coresight.NoID
			p.continues, p.lost = false, true
			ids = nil
		}
	}
	p.section.Size = end - p.section.Offset
	visit(p, ids)
}

// isUnformatted reports whether a piece has no frames.
// Without an AUX record of its own, that goes by another, or else by the hardware.
func (x *Index) isUnformatted(p *piece) bool {
	if p.announced {
		return p.flags&perfdata.AuxCoreSightRaw != 0
	}
	for _, written := range x.writtenOn {
		return written[0].Flags&perfdata.AuxCoreSightRaw != 0
	}
	units := x.info.CoreSight.Units
	return len(units) > 0 && units[0].Kind == perfdata.UnitETE
}
