package resolve

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/kernelspace"
	"hotbee/internal/symbols/names"
)

func (t *Table) inFile(s *source, file *names.File, at place, l *located) {
	if s.object == nil {
		s.object = &profile.Object{
			Name: path.Base(file.Path), Path: file.Path, BuildID: file.BuildID, Kind: profile.KindUser, File: file.Index,
		}
		if file.JIT {
			s.object.Name = "[JIT] tid " + strconv.Itoa(int(file.Pid))
			s.object.IsGenerated = true
		}
	}
	symbol, named := file.Symbol(at.addr)
	if at.generated != 0 {
		symbol, named = file.Generated(at.generated), true
	}
	if !named && at.caller {
		// A signal handler returns to the first instruction of a trampoline, with no call before it.
		symbol, named = file.Symbol(at.addr + 1)
	}
	l.Function = t.function(s, s.object, at, symbol, named)
	if t.detail.UserLines && file.Contents() != nil && l.Function.StartLine == 0 {
		l.Function.StartLine = file.Contents().StartLine(at.addr)
	}
}

func sourceIn(file *names.File, at place) (profile.SourceLine, []profile.InlinedCall) {
	if file.Contents() == nil {
		return profile.SourceLine{}, nil
	}
	return file.Contents().Source(at.addr)
}

func (t *Table) inRegion(s *source, in *kernelspace.Region, at place, l *located) {
	if s.object == nil {
		kind := profile.KindKernel
		if in.Load != nil {
			kind = profile.KindBPF
		}
		s.object = t.kernelObject(cmp.Or(in.Name, in.Symbol), cmp.Or(in.Path, in.Symbol), kind)
	}
	symbol, named := t.symbolIn(in, at.addr)
	l.Function = t.function(s, s.object, at, symbol, named)
	if in.Load == nil && named && t.detail.UserLines {
		function, module := t.machine.Kernel.Describe(l.Function)
		l.Source, l.Inlined = t.machine.Names.KernelSource(function, module, at.addr)
	}
	if in.Load == nil || in.Symbol == "" {
		return
	}
	if l.Function.Load == nil {
		l.Function.Load, l.Function.Subprogram = in.Load, in.Subprogram
		l.Function.Name = bpfFunctionName(l.Function)
		l.Function.Signature = in.Load.Distinct(in.Subprogram)
	}
	if code := l.Function.Code(); code != nil {
		if line := code.LineAt(at.addr); line != nil {
			l.Source = profile.SourceLine{File: line.File, Line: line.Number, Text: line.Text}
			l.Inlined = in.Load.Source.InlinedAt(line.Insn)
		}
	}
}

func (t *Table) symbolIn(in *kernelspace.Region, addr uint64) (annex.Symbol, bool) {
	switch {
	case in.Symbol != "":
		return annex.Symbol{Start: in.Start, Size: in.End - in.Start, Name: in.Symbol}, true
	case in.Module != nil && strings.HasPrefix(in.Name, "["):
		return t.machine.Names.InModule(in.Name, in.Module, addr)
	}
	return t.machine.Names.Lookup(addr)
}

func bpfFunctionName(f *profile.Function) string {
	if code := f.Code(); code != nil && code.Name != "" {
		return code.Name
	}
	// Without BTF the kernel calls every subprogram F.
	if _, name, _ := bpfprog.SplitSymbol(f.Symbol); name != "" && name != "F" {
		return name
	}
	if f.Subprogram > 0 {
		return f.Load.Name + "#" + strconv.Itoa(f.Subprogram)
	}
	return f.Load.Name
}

// classic stands for all classic filters of one kind, since the kernel tells nothing about any of them.
func (t *Table) classic(s *source, at place, l *located) {
	kind := classicKinds[at.addr]
	object := t.kernelObject(kind.name, kind.name, profile.KindBPF)
	l.Function = t.function(s, object, at, annex.Symbol{Start: at.addr, Name: kind.name}, true)
	load := profile.NewLoad(0)
	load.Name = kind.name
	load.Type = "classic"
	load.Attachments = []annex.Attachment{{Hook: kind.hook}}
	l.Function.Load = load
}

func (t *Table) unmapped(s *source, id sourceID, at place, l *located) {
	if s.object == nil {
		s.object = &profile.Object{Name: "[unknown]", Path: "[unknown]", Kind: profile.KindUnknown}
		if id == unmappedKernel {
			s.object.Kind = profile.KindKernel
		}
	}
	if id == unmappedKernel {
		if symbol, named := t.machine.Names.Lookup(at.addr); named {
			name := annex.KernelPath
			if symbol.Module != "" {
				name = "[" + symbol.Module + "]"
			}
			l.Function = t.function(s, t.kernelObject(name, name, profile.KindKernel), at, symbol, true)
			return
		}
	}
	l.Function = t.function(s, s.object, at, annex.Symbol{}, false)
}
