package jsonview

import (
	"encoding/hex"
	"io"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/format/bpfprog"
)

type listedProgram struct {
	ID        *uint32 `json:"id"`
	Name      string  `json:"name"`
	Type      *string `json:"type"`
	Tag       string  `json:"tag"`
	JITSize   *int    `json:"jit_size"`
	JITSHA256 *string `json:"jit_sha256"`
	// MapIDs is null where the recording does not say.
	MapIDs []uint32 `json:"map_ids"`
}

type detailedProgram struct {
	listedProgram
	Owner         *string          `json:"owner"`
	Attach        *string          `json:"attach"`
	LoadedAt      *int64           `json:"loaded_at"`
	Runs          *uint64          `json:"runs"`
	RunTime       *uint64          `json:"run_time"`
	UID           *uint32          `json:"uid"`
	GPLCompatible *bool            `json:"gpl_compatible"`
	Insns         *int             `json:"insns"`
	VerifiedInsns *uint32          `json:"verified_insns"`
	BTFID         *uint32          `json:"btf_id"`
	Functions     []listedFunction `json:"functions"`
	Maps          []describedMap   `json:"maps"`
}

type listedFunction struct {
	Name   string   `json:"name"`
	Symbol string   `json:"symbol"`
	Addr   *Address `json:"addr"`
	Size   *uint32  `json:"size"`
}

func listProgram(p inventory.Program) listedProgram {
	listed := listedProgram{
		ID:        Known(p.ID),
		Name:      p.Name,
		Type:      Known(p.Type),
		Tag:       p.Tag,
		JITSize:   Known(p.JITSize()),
		JITSHA256: Known(p.JITHash()),
	}
	// perf leaves out both the instructions and the maps.
	if p.Code != nil && len(p.Code.Raw.Translated)+len(p.Code.Raw.MapIDs) > 0 {
		listed.MapIDs = List(p.Code.Raw.MapIDs)
	}
	return listed
}

func listFunction(f *bpfprog.Func) listedFunction {
	return listedFunction{f.Label(), f.Symbol(), Known(Address(f.Addr)), Known(f.Size)}
}

// ProgramList prints a list of programs.
func ProgramList(w io.Writer, programs []inventory.Program) error {
	list := make([]listedProgram, len(programs))
	for i, p := range programs {
		list[i] = listProgram(p)
	}
	return Write(w, list)
}

// ProgramDetails prints a list of programs with all that is known of them, short of their code.
func ProgramDetails(w io.Writer, programs []inventory.Program) error {
	list := make([]detailedProgram, len(programs))
	for i, p := range programs {
		details := &list[i]
		*details = detailedProgram{
			listedProgram: listProgram(p),
			Owner:         Known(p.Owner()),
			Attach:        Known(p.Attach()),
			Runs:          Known(p.Runs),
			RunTime:       Known(p.RunTime),
		}
		if !p.LoadedAt.IsZero() {
			details.LoadedAt = new(p.LoadedAt.UnixNano())
		}
		if p.Code == nil {
			continue
		}
		raw := p.Code.Raw
		details.UID = &raw.UID
		details.GPLCompatible = &raw.GPLCompatible
		details.BTFID = Known(raw.BTFID)
		details.Insns = Known(len(raw.Translated) / bpfprog.InsnSize)
		details.VerifiedInsns = Known(raw.VerifiedInsns)
		for _, f := range p.Code.Funcs {
			details.Functions = append(details.Functions, listFunction(f))
		}
		for _, m := range p.Maps {
			details.Maps = append(details.Maps, describeMap(m))
		}
		if details.MapIDs != nil {
			details.Maps = List(details.Maps)
		}
	}
	return Write(w, list)
}

type dumpedProgram struct {
	listedProgram
	Functions []dumpedFunction `json:"functions"`
}

type dumpedFunction struct {
	listedFunction
	Insns []dumpedInsn `json:"insns"`
}

type dumpedInsn struct {
	Index *int     `json:"index"`
	Addr  *Address `json:"addr"`
	Bytes string   `json:"bytes"`
	Text  string   `json:"text"`
	Note  *string  `json:"note"`
	File  *string  `json:"file"`
	Line  *int     `json:"line"`
	// Source is the text of the line.
	Source *string `json:"source"`
}

// Listings prints programs' instructions, each with its source line.
func Listings(w io.Writer, listings []*inventory.Listing) error {
	list := make([]dumpedProgram, len(listings))
	for i, listing := range listings {
		list[i].listedProgram = listProgram(listing.Program)
		for _, f := range listing.Functions {
			list[i].Functions = append(list[i].Functions, dumpedFunction{listFunction(f.Func), dumpInsns(f)})
		}
	}
	return Write(w, list)
}

func dumpInsns(f inventory.FunctionListing) []dumpedInsn {
	insns := []dumpedInsn{}
	for _, insn := range f.Insns {
		insns = append(insns, dumpedInsn{
			Index: new(insn.Index), Bytes: hex.EncodeToString(insn.Bytes), Text: insn.Text, Note: Known(insn.Note),
		})
	}
	for _, native := range f.Native {
		insns = append(insns, dumpedInsn{
			Addr: new(Address(native.Addr)), Bytes: hex.EncodeToString(native.Bytes), Text: native.Text,
		})
	}
	var line bpfprog.Line
	for i := range insns {
		if next, ok := f.Sources[i]; ok {
			line = next
		}
		if line.Number > 0 {
			insns[i].File = Known(line.File)
			insns[i].Line = Known(line.Number)
			insns[i].Source = Known(line.Text)
		}
	}
	return insns
}
