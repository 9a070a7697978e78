package kernelspace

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
)

// Programs is the BPF programs that a recording knows of.
type Programs struct {
	// All is sorted by ID.
	All []*profile.Program

	byID map[uint32]*profile.Program
	btf  map[uint32]*bpfprog.BTF
}

// BTFObject is a BTF object and the programs that it describes.
type BTFObject struct {
	*bpfprog.BTF
	Programs []*profile.Program
}

// parsePrograms makes the programs whose code the recording has. It also returns what was damaged.
func (b *Builder) parsePrograms(file *perfdata.File) (*Programs, []error) {
	s := &Programs{byID: map[uint32]*profile.Program{}, btf: map[uint32]*bpfprog.BTF{}}
	problems := b.addPerfFeatures(file)
	for id, object := range b.btf {
		parsed, err := bpfprog.ParseBTF(id, object.Data)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		s.btf[id] = parsed
	}
	for _, id := range slices.Sorted(maps.Keys(b.programs)) {
		raw := b.programs[id]
		program := s.program(id)
		program.Name = raw.Name
		program.Type = bpfprog.TypeName(raw.Type)
		program.Tag = hex.EncodeToString(raw.Tag)
		code, err := bpfprog.Parse(raw, s.btf[raw.BTFID], file.BigEndian)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		program.Code, program.Name = code, code.Name
		s.describeMaps(program, b.maps)
	}
	slices.SortFunc(problems, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	return s, problems
}

// finish runs after the JIT history, which adds the programs that only records tell of.
func (s *Programs) finish(allHolders []*annex.Holders) {
	for _, holders := range allHolders {
		if program := s.byID[holders.ProgramID]; program != nil {
			program.Owners = append(program.Owners, holders.Owners...)
			program.Attachments = append(program.Attachments, holders.Attachments...)
		}
	}
	for _, program := range s.All {
		if program.Name == "" {
			program.Name = "bpf_prog_" + cmp.Or(program.Tag, strconv.FormatUint(uint64(program.ID), 10))
		}
	}
	slices.SortStableFunc(s.All, func(a, b *profile.Program) int { return cmp.Compare(a.ID, b.ID) })
}

// addPerfFeatures takes programs from the header of a file that has none in its stream.
func (b *Builder) addPerfFeatures(file *perfdata.File) (problems []error) {
	if len(b.programs) > 0 {
		// hotbee wrote these for perf's sake, and they only repeat the stream.
		delete(file.Features, perfdata.FeatureBPFProgInfo)
		delete(file.Features, perfdata.FeatureBPFBTF)
	}
	if feature := file.Features[perfdata.FeatureBPFProgInfo]; len(feature) > 0 {
		programs, err := bpfprog.ParsePerfPrograms(feature, file.BigEndian)
		for _, program := range programs {
			b.AddProgram(program)
		}
		problems = append(problems, err)
	}
	if feature := file.Features[perfdata.FeatureBPFBTF]; len(feature) > 0 {
		objects, err := bpfprog.ParsePerfBTF(feature, file.BigEndian)
		for _, object := range objects {
			b.AddBTF(object)
		}
		problems = append(problems, err)
	}
	return slices.DeleteFunc(problems, func(err error) bool { return err == nil })
}

// program returns the program with an ID, making it if need be. Each call with the ID 0 makes a new one.
func (s *Programs) program(id uint32) *profile.Program {
	program := s.byID[id]
	if program == nil || id == 0 {
		program = &profile.Program{ID: id}
		s.byID[id] = program
		s.All = append(s.All, program)
	}
	return program
}

func (s *Programs) describeMaps(program *profile.Program, described map[uint32]*annex.Map) {
	for _, id := range program.Code.Raw.MapIDs {
		if known := described[id]; known != nil {
			m := *known
			m.Name = cmp.Or(s.btf[m.BTFID], program.Code.BTF).MapName(m.Name)
			program.Maps = append(program.Maps, m)
		}
	}
}

// Missed counts the programs whose code is not in the recording.
func (s *Programs) Missed() (count int) {
	for _, program := range s.All {
		if program.Code == nil {
			count++
		}
	}
	return count
}

// BTF lists the BTF objects, by ascending ID.
func (s *Programs) BTF() []BTFObject {
	users := map[*bpfprog.BTF][]*profile.Program{}
	for _, program := range s.All {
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
