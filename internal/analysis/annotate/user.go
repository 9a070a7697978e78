package annotate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
)

// Files gives what a recording does not hold of user code.
type Files interface {
	// Binary returns the file that was mapped, and never one with another build ID.
	Binary(object *profile.Object) (Binary, error)
	// Source returns the lines of a source file. stale says that it changed after the binary was built.
	Source(binary Binary, path string) (lines []string, stale bool, err error)
}

// Binary is an executable or a library, addressed by file offsets.
type Binary interface {
	Path() string
	Code(fileOffset, size uint64) ([]byte, error)
	Address(fileOffset uint64) uint64
	Symbol(fileOffset uint64) (annex.Symbol, bool)
	Source(fileOffset uint64) (profile.SourceLine, []profile.InlinedCall)
}

// maxUserSize is far above any function that a compiler makes, and stops a false symbol from filling memory.
const maxUserSize = 4 << 20

func (a *Annotator) hottestUser() *profile.Function {
	periods := make([]uint64, len(a.profile.Functions))
	var hottest *profile.Function
	for i := range a.profile.Samples {
		s := &a.profile.Samples[i]
		f := a.profile.Locations[s.Stack[0]].Function
		if s.Event != a.options.Event || f.Object.Kind != profile.KindUser || f.Symbol == "" {
			continue
		}
		if periods[f.Index] += s.Period; hottest == nil || periods[f.Index] > periods[hottest.Index] {
			hottest = f
		}
	}
	return hottest
}

func (a *Annotator) annotateUser(functions []*profile.Function) (*Result, error) {
	result := a.newResult(functions[0].Name)
	listings := map[*profile.Function]*listing{}
	var failure error
	for _, f := range functions {
		l, err := a.listUser(result, f)
		if err != nil {
			failure = cmp.Or(failure, err)
			result.note("another function has this name, but " + err.Error())
			continue
		}
		listings[f] = l
	}
	if len(listings) == 0 {
		return nil, failure
	}
	a.countUser(result, listings)
	for _, f := range functions {
		if l := listings[f]; l != nil {
			result.Functions = append(result.Functions, a.finishUser(result, l))
		}
	}
	slices.SortStableFunc(result.Functions, func(x, y *Function) int { return cmp.Compare(y.Total.Period, x.Total.Period) })
	return result, nil
}

func (a *Annotator) listUser(result *Result, f *profile.Function) (*listing, error) {
	arch := isa.ParseArch(a.profile.Header.Arch)
	switch {
	case f.Object.Kind != profile.KindUser:
		return nil, fmt.Errorf("%s is kernel code, which a recording does not hold; annotate takes BPF programs and user functions", f.Name)
	case a.options.Files == nil:
		return nil, fmt.Errorf("%s is user code, which a recording does not hold", f.Name)
	case f.Symbol == "" || f.Size == 0 || f.Size > maxUserSize:
		return nil, fmt.Errorf("no symbol in %s says where %s starts and ends", f.Object.Path, f.Name)
	case arch == isa.Unknown:
		return nil, fmt.Errorf("user code can be annotated for x86 and arm64, and this recording is from %q", a.profile.Header.Arch)
	}
	binary, err := a.options.Files.Binary(f.Object)
	var code []byte
	if err == nil {
		code, err = binary.Code(f.Start, f.Size)
	}
	if err != nil {
		return nil, fmt.Errorf("annotating %s needs its binary, which --symfs can point to: %w", f.Name, err)
	}
	l := newListing(&Function{Name: f.Name, Symbol: f.Symbol, Object: f.Object, Addr: binary.Address(f.Start), Size: f.Size})
	native := arch.Disassemble(code, l.Addr, func(target uint64) string {
		offset := target - l.Addr + f.Start
		symbol, ok := binary.Symbol(offset)
		if !ok || binary.Address(offset) != target {
			return ""
		}
		return isa.WithOffset(binaries.Demangle(symbol.Name), offset-symbol.Start)
	})
	for i, instruction := range native {
		source, inlined := binary.Source(instruction.Addr - l.Addr + f.Start)
		if last := len(l.Blocks) - 1; i == 0 || l.Blocks[last].Line != l.line(source) || !slices.Equal(l.Blocks[last].Inlined, inlined) {
			l.addBlock(source, inlined, instruction.Addr, 0)
		}
		l.Blocks[len(l.Blocks)-1].End = instruction.Addr + uint64(instruction.Len)
	}
	if a.options.Instructions || !l.HasSource {
		l.addNative(native)
	}
	if !l.HasSource {
		result.note(f.Object.Name + " has no line information. Build it with -g, or install its debug symbols, to see its source")
	}
	l.binary = binary
	return l, nil
}

// finishUser reads the source files that a function needs, and notes those that are missing or changed.
func (a *Annotator) finishUser(result *Result, l *listing) *Function {
	texts := map[string][]string{"": nil}
	var missing, changed []string
	f := l.finish(func(file string) []string {
		text, ok := texts[file]
		if ok {
			return text
		}
		text, stale, err := a.options.Files.Source(l.binary, file)
		if texts[file] = text; err != nil {
			missing = append(missing, file)
		} else if stale {
			changed = append(changed, file)
		}
		return text
	})
	if len(missing) > 0 {
		result.note("lines have no text where the source cannot be read: " + listFiles(missing))
	}
	if len(changed) > 0 {
		result.note("the text may not match the lines, since the source changed after " + l.Object.Name + " was built: " + listFiles(changed))
	}
	return f
}

func listFiles(files []string) string {
	if len(files) == 1 {
		return files[0]
	}
	return slices.Min(files) + " and " + strconv.Itoa(len(files)-1) + " more"
}

func (a *Annotator) countUser(result *Result, listings map[*profile.Function]*listing) {
	p := a.profile
	byIndex := make([]*listing, len(p.Functions))
	for f, l := range listings {
		byIndex[f.Index] = l
	}
	var count tally
	for i := range p.Samples {
		s := &p.Samples[i]
		if s.Event != a.options.Event {
			continue
		}
		count.start(s, false)
		for frame, id := range s.Stack {
			location := &p.Locations[id]
			if l := byIndex[location.Function.Index]; l != nil {
				count.frame(l, l.Addr+location.Addr-location.Function.Start, frame == 0, a.callAt(s.Stack, frame))
			}
		}
		if len(count.counted) > 0 {
			result.Total.Add(s)
		}
	}
}
