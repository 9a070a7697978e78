package replay

import (
	"cmp"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/timeline"
)

// programSet gathers what a recording says about BPF programs, and joins it once all is read.
type programSet struct {
	raw     map[uint32]*annex.Program
	rawBTF  map[uint32]*annex.BTF
	maps    map[uint32]*annex.Map
	holders []*annex.Holders
	changes []jitChange

	btf    map[uint32]*bpfprog.BTF
	byID   map[uint32]*profile.Program
	sorted []*profile.Program
}

// jitChange is a KSYMBOL or a BPF_EVENT record.
type jitChange struct {
	origin   *perfdata.Origin
	position uint64
	ksymbol  *perfdata.Ksymbol
	event    *perfdata.BPFEvent
}

// BTFObject is a BTF object and the programs that it describes.
type BTFObject struct {
	*bpfprog.BTF
	Programs []*profile.Program
}

func put[V any](m *map[uint32]V, id uint32, value V) {
	if *m == nil {
		*m = map[uint32]V{}
	}
	(*m)[id] = value
}

func (s *programSet) addProgram(p *annex.Program) { put(&s.raw, p.ID, p) }
func (s *programSet) addBTF(b *annex.BTF)         { put(&s.rawBTF, b.ID, b) }
func (s *programSet) addMap(m *annex.Map)         { put(&s.maps, m.ID, m) }
func (s *programSet) addHolders(h *annex.Holders) { s.holders = append(s.holders, h) }

func (s *programSet) addKsymbol(k *perfdata.Ksymbol, position uint64) {
	s.changes = append(s.changes, jitChange{origin: &k.Origin, position: position, ksymbol: k})
}

func (s *programSet) addEvent(e *perfdata.BPFEvent, position uint64) {
	s.changes = append(s.changes, jitChange{origin: &e.Origin, position: position, event: e})
}

// settle builds the programs and places all JIT code in the kernel's address space. It returns what was damaged.
func (s *programSet) settle(r *Recording) []error {
	problems := s.addPerfFeatures(r.File)
	for id, object := range s.rawBTF {
		parsed, err := bpfprog.ParseBTF(id, object.Data)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		put(&s.btf, id, parsed)
	}
	for _, id := range slices.Sorted(maps.Keys(s.raw)) {
		raw, program := s.raw[id], s.program(id)
		program.Name, program.Type, program.Tag = raw.Name, bpfprog.TypeName(raw.Type), hex.EncodeToString(raw.Tag)
		code, err := bpfprog.Parse(raw, s.btf[raw.BTFID], r.File.BigEndian)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		program.Code, program.Name = code, code.Name
		s.describeMaps(program)
	}
	slices.SortFunc(problems, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })

	moment := func(c jitChange) timeline.Moment { return timeline.MomentOf(r.timed, c.origin.Time, c.position) }
	slices.SortStableFunc(s.changes, func(a, b jitChange) int { return cmp.Compare(moment(a), moment(b)) })
	jit := newJITHistory(r)
	for _, change := range s.changes {
		if change.ksymbol != nil {
			jit.ksymbol(moment(change), change.ksymbol)
		} else {
			jit.event(moment(change), change.event)
		}
	}
	jit.finish()

	for _, holders := range s.holders {
		if program := s.byID[holders.ProgramID]; program != nil {
			program.Owners = append(program.Owners, holders.Owners...)
			program.Attachments = append(program.Attachments, holders.Attachments...)
		}
	}
	for _, program := range s.sorted {
		if program.Name == "" {
			program.Name = "bpf_prog_" + cmp.Or(program.Tag, strconv.FormatUint(uint64(program.ID), 10))
		}
	}
	slices.SortStableFunc(s.sorted, func(a, b *profile.Program) int { return cmp.Compare(a.ID, b.ID) })
	s.raw, s.rawBTF, s.holders, s.changes = nil, nil, nil, nil
	return problems
}

// addPerfFeatures takes programs from the header of a file that has none in its stream.
func (s *programSet) addPerfFeatures(file *perfdata.File) (problems []error) {
	if len(s.raw) > 0 {
		// hotbee wrote these for perf's sake, and they only repeat the stream.
		delete(file.Features, perfdata.FeatureBPFProgInfo)
		delete(file.Features, perfdata.FeatureBPFBTF)
	}
	if feature := file.Features[perfdata.FeatureBPFProgInfo]; len(feature) > 0 {
		programs, err := bpfprog.ParsePerfPrograms(feature, file.BigEndian)
		for _, program := range programs {
			s.addProgram(program)
		}
		problems = append(problems, err)
	}
	if feature := file.Features[perfdata.FeatureBPFBTF]; len(feature) > 0 {
		objects, err := bpfprog.ParsePerfBTF(feature, file.BigEndian)
		for _, object := range objects {
			s.addBTF(object)
		}
		problems = append(problems, err)
	}
	return slices.DeleteFunc(problems, func(err error) bool { return err == nil })
}

// program returns the program with an ID, making it if need be. Each call with the ID 0 makes a new one.
func (s *programSet) program(id uint32) *profile.Program {
	program := s.byID[id]
	if program == nil || id == 0 {
		program = &profile.Program{ID: id}
		put(&s.byID, id, program)
		s.sorted = append(s.sorted, program)
	}
	return program
}

func (s *programSet) describeMaps(program *profile.Program) {
	for _, id := range program.Code.Raw.MapIDs {
		if known := s.maps[id]; known != nil {
			m := *known
			m.Name = cmp.Or(s.btf[m.BTFID], program.Code.BTF).MapName(m.Name)
			program.Maps = append(program.Maps, m)
		}
	}
}

func (s *programSet) missed() (count int) {
	for _, program := range s.sorted {
		if program.Code == nil {
			count++
		}
	}
	return count
}

func (s *programSet) btfObjects() []BTFObject {
	users := map[*bpfprog.BTF][]*profile.Program{}
	for _, program := range s.sorted {
		if program.Code != nil {
			users[program.Code.BTF] = append(users[program.Code.BTF], program)
		}
	}
	var objects []BTFObject
	for _, id := range slices.Sorted(maps.Keys(s.btf)) {
		objects = append(objects, BTFObject{s.btf[id], users[s.btf[id]]})
	}
	return objects
}
