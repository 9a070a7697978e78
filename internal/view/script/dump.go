package script

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
)

// Dump prints every record in the order of the file, with its bytes, and the packets of a hardware trace.
func Dump(w io.Writer, r *replay.Recording, asJSON bool) error {
	packets, err := r.NewPacketLister()
	if err != nil {
		return err
	}
	d := dumper{out: bufio.NewWriter(w), recording: r, packets: packets, json: asJSON}
	for part := range r.File.Parts() {
		for block, err := range r.File.Blocks(part) {
			if _, damaged := errors.AsType[*perfdata.DamageError](err); damaged {
				break // the recording's warnings have it
			} else if err != nil {
				return err
			}
			for at, record := range block.Records() {
				d.record(block, at, record)
				if d.err != nil {
					return d.err
				}
			}
			block.Release()
		}
	}
	return d.out.Flush()
}

type dumper struct {
	out       *bufio.Writer
	err       error
	recording *replay.Recording
	packets   *replay.PacketLister
	json      bool
	sample    perfdata.Sample
}

// jsonDumped is a record, or a packet of the AUXTRACE record before it.
type jsonDumped struct {
	Type    string  `json:"type"`
	Offset  int64   `json:"offset"`
	CPU     *int32  `json:"cpu,omitempty"`
	Time    *uint64 `json:"time,omitempty"`
	TraceID uint8   `json:"trace_id,omitempty"`
	Text    string  `json:"text"`
	Bytes   string  `json:"bytes"`
}

func (d *dumper) write(text []byte, err error) {
	d.err = cmp.Or(d.err, err)
	if d.err == nil {
		_, d.err = d.out.Write(text)
	}
}

func (d *dumper) record(block *perfdata.Block, at int, record perfdata.Record) {
	file := d.recording.File
	origin := perfdata.Origin{CPU: -1}
	details, err := d.describe(record)
	if err != nil {
		details = ": " + err.Error()
	} else if record.Type < perfdata.RecordAttr {
		// A record whose details could be read has an origin.
		origin, _ = file.Origin(record)
	}
	raw := record.Append(nil)
	name := d.recording.TypeName(record.Type)
	if d.json {
		dumped := jsonDumped{
			Type: name, Offset: block.FileOffset(at), Time: jsonview.Known(origin.Time),
			Text: strings.Trim(details, ": "), Bytes: fmt.Sprintf("%x", raw),
		}
		if origin.CPU >= 0 {
			dumped.CPU = &origin.CPU
		}
		d.write(jsonview.AppendLine(nil, dumped))
	} else {
		text := fmt.Appendf(nil, "%d %d %#x [%#x]: PERF_RECORD_%s%s\n",
			origin.CPU, origin.Time, block.FileOffset(at), len(raw), name, term.CleanLines(details))
		d.write(append(appendBytes(text, raw), '\n'), nil)
	}
	if record.Type != perfdata.RecordAuxtrace || err != nil {
		return
	}
	saved, err := file.Auxtrace(record)
	if !d.json {
		d.write(fmt.Appendf(nil, ". ... %v data: size %d bytes\n", d.packets.Kind(), saved.Size), nil)
	}
	d.write(nil, cmp.Or(err, d.packets.List(saved.Ring, block.Payload, d.packet)))
	if !d.json {
		d.write([]byte{'\n'}, nil)
	}
}

func appendBytes(out, raw []byte) []byte {
	offset := 0
	for row := range slices.Chunk(raw, 16) {
		out = fmt.Appendf(out, ".  %04x:  %-47s  ", offset, fmt.Sprintf("% x", row))
		for _, b := range row {
			if b < ' ' || b > '~' {
				b = '.'
			}
			out = append(out, b)
		}
		out = append(out, '\n')
		offset += len(row)
	}
	return out
}

func (d *dumper) packet(p replay.TracePacket) {
	switch {
	case d.json:
		dumped := jsonDumped{
			Type: "PACKET", Offset: p.Offset, TraceID: p.TraceID, Text: p.Text, Bytes: fmt.Sprintf("%x", p.Bytes),
		}
		d.write(jsonview.AppendLine(nil, dumped))
	case p.TraceID != 0:
		d.write(fmt.Appendf(nil, ".  %08x:  %-47s ID:%x %s\n", p.Offset, fmt.Sprintf("% x", p.Bytes), p.TraceID, p.Text), nil)
	default:
		d.write(fmt.Appendf(nil, ".  %08x:  %-47s %s\n", p.Offset, fmt.Sprintf("% x", p.Bytes), p.Text), nil)
	}
}

// describe is what follows a record's name. Further lines have what does not fit the first.
func (d *dumper) describe(record perfdata.Record) (string, error) {
	decoder := &d.recording.File.Decoder
	switch record.Type {
	case perfdata.RecordSample:
		s := &d.sample
		err := decoder.Sample(record, s)
		text := fmt.Sprintf("(IP, %#x): %d/%d: %s period: %d addr: %s",
			uint16(record.Misc), s.Pid, s.Tid, hex(s.IP), s.Period, hex(s.Addr))
		for i, addr := range s.Callchain {
			text += fmt.Sprintf("\n..... %2d: %016x", i, addr)
		}
		return text, err
	case perfdata.RecordAux:
		a, err := decoder.Aux(record)
		return fmt.Sprintf(" offset: %s size: %s flags: %s [%s%s%s%s]", hex(a.Offset), hex(a.Size), hex(a.Flags),
			either(a.Flags&perfdata.AuxTruncated != 0, "T", ""), either(a.Flags&perfdata.AuxOverwrite != 0, "O", ""),
			either(a.Flags&perfdata.AuxPartial != 0, "P", ""), either(a.Flags&perfdata.AuxCollision != 0, "C", "")), err
	case perfdata.RecordAuxtrace:
		a, err := decoder.Auxtrace(record)
		return fmt.Sprintf(" size: %s  offset: %s  ref: %s  idx: %d  tid: %d  cpu: %d",
			hex(a.Size), hex(a.Offset), hex(a.Reference), a.Ring, a.Tid, a.CPU), err
	case perfdata.RecordAuxtraceInfo:
		info, err := decoder.AuxtraceInfo(record)
		return describeTraceInfo(&info), err
	case perfdata.RecordItraceStart:
		s, err := decoder.ItraceStart(record)
		return fmt.Sprintf(" pid: %d tid: %d", s.Pid, s.Tid), err
	case perfdata.RecordAuxOutputHWID:
		id, err := decoder.AuxHardwareID(record)
		return " hw_id: " + hex(id.ID), err
	case perfdata.RecordTextPoke:
		p, err := decoder.TextPoke(record)
		return fmt.Sprintf(" %x old len %d new len %d", p.Addr, len(p.Old), len(p.New)), err
	case perfdata.RecordTimeConv:
		c, err := decoder.TimeConv(record)
		return fmt.Sprintf(" shift: %d mult: %d zero: %d cycles: %d mask: %s",
			c.Shift, c.Mult, c.Zero, c.Cycles, hex(c.Mask)), err
	case perfdata.RecordCgroup:
		c, err := decoder.Cgroup(record)
		return fmt.Sprintf(" cgroup: %d %s", c.ID, term.Clean(c.Path)), err
	}
	text, err := describe(decoder, record)
	return term.Clean(text), err
}

func describeTraceInfo(info *perfdata.AuxtraceInfo) string {
	text := fmt.Sprintf(" type: %d (%v)", uint32(info.Kind), info.Kind)
	if pt := info.IntelPT; pt != nil {
		text += fmt.Sprintf("\n  PMU %d, per CPU %t, snapshot %t, switches %d, TSC:CTC %d:%d, nominal ratio %d, filter %q",
			pt.PMUType, pt.PerCPU, pt.Snapshot, pt.Switches, pt.TSCRatioN, pt.TSCRatioD, pt.MaxNonTurboRatio, pt.Filter)
	}
	if cs := info.CoreSight; cs != nil {
		text += fmt.Sprintf("\n  PMU %d, version %d, snapshot %t", cs.PMUType, cs.Version, cs.Snapshot)
		names := map[perfdata.TraceUnitKind]string{
			perfdata.UnitETMv3: "ETMv3", perfdata.UnitETMv4: "ETMv4", perfdata.UnitETE: "ETE",
		}
		for _, u := range cs.Units {
			text += fmt.Sprintf("\n  CPU %d: %s TRCCONFIGR %#x TRCTRACEIDR %#x TRCIDR0 %#x TRCIDR1 %#x TRCIDR2 %#x TRCIDR8 %#x",
				u.CPU, names[u.Kind], u.Config, u.TraceID, u.IDR0, u.IDR1, u.IDR2, u.IDR8)
		}
	}
	return text
}
