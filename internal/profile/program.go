package profile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
)

// Program is a BPF program that was loaded at some time during the recording.
type Program struct {
	// ID is the kernel's. It is 0 for classic BPF, and where only a symbol was seen.
	ID uint32
	// Name is the entry function's full name. It is never "".
	Name string
	Type string // "" if unknown
	Tag  string
	// Code is nil if the program was gone before it could be copied.
	Code *bpfprog.Program
	// Source is nil unless its object file was at hand during the recording.
	Source *ProgramSource
	// Symbols are the kernel's names for its functions. Their tags can differ from those in Code.
	Symbols []string
	// Loaded is 0 for a program that was there before the recording, and Unloaded for one that outlived it.
	Loaded, Unloaded uint64
	// Loader is the thread that loaded it during the recording, or nil.
	Loader *Thread
	// ByWorkload says that the loader was one of the sampled processes.
	ByWorkload  bool
	Maps        []annex.Map // with their full names, where BTF has them
	Owners      []annex.Owner
	Attachments []annex.Attachment
}

// Matches reports whether a user means this program: by name, by ID, or by the kernel's spelling.
func (p *Program) Matches(name string) bool {
	if name == p.Name || p.ID != 0 && name == strconv.FormatUint(uint64(p.ID), 10) || slices.Contains(p.Symbols, name) {
		return true
	}
	return p.Code != nil && (name == p.Code.Raw.Name && name != "" || name == p.Code.Funcs[0].Symbol())
}

// Owner names who held the program: its processes and pins, or else its loader. It is "" if unknown.
func (p *Program) Owner() string {
	var names []string
	for _, owner := range p.Owners {
		if owner.Pin != "" {
			names = append(names, owner.Pin)
		} else {
			names = append(names, fmt.Sprintf("%s(%d)", owner.Comm, owner.Pid))
		}
	}
	if len(names) == 0 && p.Loader != nil {
		return fmt.Sprintf("%s(%d)", p.Loader.Comm, p.Loader.Pid)
	}
	return joinDistinct(names)
}

// Attach names what the program was attached to. It is "" if nothing is known.
func (p *Program) Attach() string {
	var names []string
	for _, attachment := range p.Attachments {
		names = append(names, strings.TrimSpace(attachment.Hook+" "+attachment.Target))
	}
	return joinDistinct(names)
}

func joinDistinct(names []string) string {
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// Matches reports whether a user means this function, in either spelling.
func (f *Function) Matches(name string) bool {
	return name == f.Name || name != "" && name == f.Symbol || !f.Inlined && f.Code() != nil && name == f.Code().Symbol()
}

// Code returns a BPF function's code, or nil if it is no BPF function or its code was missed.
func (f *Function) Code() *bpfprog.Func {
	if f.Program == nil || f.Program.Code == nil {
		return nil
	}
	return f.Program.Code.Funcs[f.Subprogram]
}
