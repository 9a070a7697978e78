package trim

import (
	"encoding/binary"
	"errors"
	"slices"

	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// choice is the programs that stay, and all that belongs to them. Loads, BTF objects and maps go by their IDs.
type choice struct {
	programs          map[*profile.Program]bool
	loads, btfs, maps map[uint32]bool
	symbols           map[symbol]bool
}

// symbol has no address where that is unknown. Programs that share a subprogram have its name in common.
type symbol struct {
	name string
	addr uint64
}

// choose keeps what is in a sample's stack, was counted to have run, or was put to a test by hotbee itself.
func choose(p *profile.Profile) *choice {
	c := &choice{
		programs: map[*profile.Program]bool{}, symbols: map[symbol]bool{},
		loads: map[uint32]bool{}, btfs: map[uint32]bool{}, maps: map[uint32]bool{},
	}
	sampled := map[*profile.Program]bool{}
	for _, function := range p.Functions {
		if function.Load != nil {
			sampled[function.Load.Program] = true
		}
	}
	isAtWork := func(load *profile.Load) bool {
		hasRun := slices.ContainsFunc(load.Counts, func(count profile.RunCount) bool { return count.Runs > 0 })
		return hasRun || load.TestRun != nil || load.ByWorkload && len(p.TestRuns) > 0
	}
	for _, program := range p.Programs {
		if sampled[program] || slices.ContainsFunc(program.Loads, isAtWork) {
			c.keep(program)
		}
	}
	return c
}

func (c *choice) keep(program *profile.Program) {
	c.programs[program] = true
	for _, load := range program.Loads {
		c.loads[load.ID] = true
		var addrs []uint64
		if load.Code != nil {
			c.btfs[load.Code.Raw.BTFID] = true
			addrs = load.Code.Raw.FuncAddrs
		}
		if len(addrs) == 0 {
			addrs = []uint64{0}
		}
		for _, name := range load.Symbols {
			for _, addr := range addrs {
				c.symbols[symbol{name, addr}] = true
			}
		}
		for _, described := range load.Maps {
			c.maps[described.ID] = true
		}
	}
}

func (c *choice) hasSymbol(s perfdata.Ksymbol) bool {
	_, _, isProgram := bpfprog.SplitSymbol(s.Name)
	return !isProgram || c.symbols[symbol{s.Name, s.Addr}] || c.symbols[symbol{name: s.Name}]
}

// features trims the two in which perf keeps programs.
func (c *choice) features(all perfdata.Features) (perfdata.Features, error) {
	var programsErr, btfsErr error
	if data := all[perfdata.FeatureBPFProgInfo]; data != nil {
		all[perfdata.FeatureBPFProgInfo], programsErr = c.perfPrograms(data)
	}
	if data := all[perfdata.FeatureBPFBTF]; data != nil {
		all[perfdata.FeatureBPFBTF], btfsErr = c.perfBTF(data)
	}
	return all, errors.Join(programsErr, btfsErr)
}

func (c *choice) perfPrograms(feature []byte) ([]byte, error) {
	programs, err := bpfprog.ParsePerfPrograms(feature, false)
	trimmed := make([]byte, 4)
	for _, program := range programs {
		if c.loads[program.ID] {
			trimmed = countEntry(bpfprog.AppendPerfProgram(trimmed, program))
		}
	}
	return trimmed, err
}

func (c *choice) perfBTF(feature []byte) ([]byte, error) {
	objects, err := bpfprog.ParsePerfBTF(feature, false)
	trimmed := make([]byte, 4)
	for _, object := range objects {
		if c.btfs[object.ID] {
			trimmed = countEntry(bpfprog.AppendPerfBTF(trimmed, object))
		}
	}
	return trimmed, err
}

// countEntry adds one to the number that such a feature starts with.
func countEntry(feature []byte) []byte {
	binary.LittleEndian.PutUint32(feature, binary.LittleEndian.Uint32(feature)+1)
	return feature
}
