package timeline

import (
	"hotbee/internal/format/jitdump"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
)

// A process may map the same thing millions of times, as a JIT compiler does with mprotect. Until it is settled
// such a record takes only its time, and after that nothing.

// mapped is what an MMAP record says, but for its time.
type mapped struct {
	source           *source
	start, end, bias uint64
	pid              int32
	data             bool
}

// source is a file as MMAP records describe it.
type source struct {
	fileIdentity
	generation uint64
	jit        bool
	isDump     bool
	isScratch  bool
}

// Roughly the bytes that each of these keeps, in a timeline and in what is built on it.
const (
	changeCost  = 48
	mappingCost = 160
	fileCost    = 800
	nameCost    = 140
	spaceCost   = 200
)

// recentMappings is how many distinct mappings may alternate and still be kept once.
const recentMappings = 1 << 12

// AddMmap queues a mapping of a user process. It returns the memory that this takes.
func (t *Timeline) AddMmap(m *perfdata.Mmap, position uint64) (cost int) {
	described := source{fileIdentity: fileIdentity{m.Path, string(m.BuildID), m.Major, m.Minor, m.Inode}}
	described.generation = m.Generation
	described.isDump = jitdump.IsName(m.Path)
	described.isScratch = len(m.BuildID) == 0 && isScratch(m.Path)
	now := mapped{
		start: m.Start, end: m.Start + min(m.Length, Forever-m.Start), bias: m.FileOffset - m.Start,
		pid: m.Pid, data: m.Misc&perfdata.MiscMmapData != 0,
	}
	switch {
	case binaries.IsAnonymous(m.Path):
		now.bias = 0
		if !now.data {
			described = generatedBy(m.Pid)
		}
	case m.Path == "[vdso]":
		now.bias = -m.Start
	}
	now.source = t.sources[described]
	if now.source == nil {
		now.source = new(described)
		t.sources[described] = now.source
		cost += fileCost + len(m.Path)
	}
	const multiplier = 0x9e3779b97f4a7c15
	slot := &t.recent[(now.start^now.end<<1^uint64(now.pid))*multiplier>>32%recentMappings]
	if *slot == nil || (*slot).mapped != now {
		*slot = &subject{mapped: now}
		cost += mappingCost
	}
	if m.Pid != t.lastMapper {
		t.lastMapper = m.Pid
		cost += t.addSpace(m.Pid)
	}
	return cost + t.queue(change{m.Origin.Time, position, *slot})
}

// addSpace returns the cost of a process that is heard of for the first time.
func (t *Timeline) addSpace(pid int32) (cost int) {
	if _, known := t.spaces[pid]; known {
		return 0
	}
	t.spaces[pid] = nil
	return spaceCost
}

func (t *Timeline) applyMmap(at Moment, m *mapped) {
	file := t.fileOf(m.source, at)
	file.Pid, file.Addr = m.pid, m.start
	space := t.currentSpace(m.pid)
	mapping := Mapping{File: file, Bias: m.bias, Data: m.data}
	mapping.MayBeGenerated = !m.data && (m.source.jit || m.source.isScratch)
	if mapping.MayBeGenerated {
		t.generatorOf(space, m.pid, at)
	}
	if m.source.isDump {
		t.generatorOf(space, m.pid, at).Dump = file.Path
	}
	if last, ok := space.own.last(); ok && last.start == m.start && last.end == m.end && *last.value == mapping {
		return
	}
	placed := placement[*Mapping]{m.start, m.end, at, new(mapping)}
	space.own.Place(placed.start, placed.end, at, placed.value)
	if mapping.MayBeGenerated {
		space.keepText(placed)
	} else if !m.data {
		space.noteText(placed)
	}
}

func (t *Timeline) fileOf(s *source, at Moment) *File {
	var since Moment
	if s.buildID == "" {
		since = t.RewriteBefore(s.path, s.inode, at)
	}
	file := t.files[s.fileIdentity]
	isReplaced := file != nil && file.Inode.Generation != 0 && s.generation != 0 && file.Inode.Generation != s.generation
	if file != nil && !isReplaced && file.Inode.Since == since {
		return file
	}
	file = &File{Index: len(t.Files), Path: s.path, JIT: s.jit, FirstMapped: at}
	if s.buildID != "" {
		file.BuildID = []byte(s.buildID)
	} else {
		file.Inode = Inode{s.inode, s.generation, since}
	}
	t.files[s.fileIdentity] = file
	t.Files = append(t.Files, file)
	return file
}
