package script

import (
	"fmt"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay"
	"hotbee/internal/view/term"
)

// appendRecord prints a record other than a sample.
func (p *printer) appendRecord(out []byte, e *replay.Event) ([]byte, error) {
	details, err := describe(&p.recording.File.Decoder, e.Record)
	switch {
	case err != nil:
		return out, err
	case p.options.JSON:
		return p.appendJSONRecord(out, e, details)
	}
	out = p.appendStart(out, e, &p.layouts[e.Origin.Event])
	out = append(out, "PERF_RECORD_"...)
	out = append(out, e.Record.Type.String()...)
	out = append(out, term.Clean(details)...)
	return append(out, '\n'), nil
}

// describe is what perf prints after a record's name.
func describe(d *perfdata.Decoder, record perfdata.Record) (string, error) {
	switch record.Type {
	case perfdata.RecordKsymbol:
		k, err := d.Ksymbol(record)
		flags := 0
		if k.Unregister {
			flags = 1
		}
		return fmt.Sprintf(" addr %x len %d type %d flags %#x name %s", k.Addr, k.Length, k.Kind, flags, k.Name), err
	case perfdata.RecordBPFEvent:
		e, err := d.BPFEvent(record)
		return fmt.Sprintf(" type %d, flags %d, id %d", e.Kind, e.Flags, e.ID), err
	case perfdata.RecordComm:
		c, err := d.Comm(record)
		return fmt.Sprintf("%s: %s:%d/%d", either(c.Exec, " exec", ""), c.Name, c.Pid, c.Tid), err
	case perfdata.RecordFork, perfdata.RecordExit:
		t, err := d.Task(record)
		return fmt.Sprintf("(%d:%d):(%d:%d)", t.Pid, t.Tid, t.ParentPid, t.ParentTid), err
	case perfdata.RecordMmap, perfdata.RecordMmap2:
		m, err := d.Mmap(record)
		return describeMmap(&m, record.Type), err
	case perfdata.RecordLost, perfdata.RecordLostSamples:
		lost, err := d.Lost(record)
		return fmt.Sprintf(" lost %d", lost.Count), err
	case perfdata.RecordSwitch, perfdata.RecordSwitchCPUWide:
		s, err := d.Switch(record)
		text := fmt.Sprintf(" %-11s", either(s.Out, either(s.Preempted, "OUT preempt", "OUT"), "IN"))
		if record.Type == perfdata.RecordSwitchCPUWide {
			text += fmt.Sprintf("  %s pid/tid: %5d/%-5d", either(s.Out, "next", "prev"), s.OtherPid, s.OtherTid)
		}
		return text, err
	}
	return "", nil
}

func describeMmap(m *perfdata.Mmap, kind perfdata.RecordType) string {
	where := fmt.Sprintf(" %d/%d: [%s(%s) @ %s", m.Pid, m.Tid, hex(m.Start), hex(m.Length), hex(m.FileOffset))
	if kind == perfdata.RecordMmap {
		return fmt.Sprintf("%s]: %s %s", where, either(m.Misc&perfdata.MiscMmapData != 0, "r", "x"), m.Path)
	}
	identity := fmt.Sprintf("%02x:%02x %d %d", m.Major, m.Minor, m.Inode, m.Generation)
	if m.Misc&perfdata.MiscMmapBuildID != 0 {
		identity = fmt.Sprintf("<%x>", m.BuildID)
	}
	const read, write, execute, shared = 1, 2, 4, 1
	return fmt.Sprintf("%s %s]: %s%s%s%s %s", where, identity,
		either(m.Prot&read != 0, "r", "-"), either(m.Prot&write != 0, "w", "-"),
		either(m.Prot&execute != 0, "x", "-"), either(m.Flags&shared != 0, "s", "p"), m.Path)
}

// hex is C's %#x, which prints zero without the prefix.
func hex(n uint64) string { return either(n == 0, "0", fmt.Sprintf("%#x", n)) }

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
