package annotate

import (
	"cmp"
	"fmt"
	"slices"

	"hotbee/internal/analysis/cost"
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

func (a Annotator) hottestUser() *profile.Function {
	if hot := a.HotUserFunctions(); len(hot) > 0 {
		return hot[0]
	}
	return nil
}

// HotUserFunctions returns the named user functions that have samples of their own, the hottest first.
func (a Annotator) HotUserFunctions() []*profile.Function {
	self := a.SelfByFunction()
	hot := slices.DeleteFunc(slices.Clone(a.Profile.Functions), func(f *profile.Function) bool {
		return self[f.Index].Count == 0 || f.Object.Kind != profile.KindUser || f.Symbol == ""
	})
	slices.SortFunc(hot, func(x, y *profile.Function) int {
		return cmp.Or(cmp.Compare(self[y.Index].Period, self[x.Index].Period), cmp.Compare(x.Label(), y.Label()))
	})
	return hot
}

// userHostsOf returns the user functions that have samples in an inlined function.
// It reads the debug information of all sampled binaries, so it comes last.
func (a Annotator) userHostsOf(inlined string) (hosts []*profile.Function) {
	if a.options.Files == nil {
		return nil
	}
	opened := map[*profile.Object]Binary{}
	isWanted := func(call profile.InlinedCall) bool { return call.Name == inlined }
	for i := range a.Profile.Locations {
		location := &a.Profile.Locations[i]
		f := location.Function
		if f.Object.Kind != profile.KindUser || f.Symbol == "" || slices.Contains(hosts, f) {
			continue
		}
		binary, tried := opened[f.Object]
		if !tried {
			binary, _ = a.options.Files.Binary(f.Object) // one that is missing holds no such function
			opened[f.Object] = binary
		}
		if binary == nil {
			continue
		}
		if _, calls := binary.Source(location.Addr); slices.ContainsFunc(calls, isWanted) {
			hosts = append(hosts, f)
		}
	}
	return hosts
}

// userHost is a host in a binary.
type userHost struct {
	host
	of     *profile.Function
	binary Binary
}

// annotateUser annotates each of some functions, or else a function that was inlined into them.
func (a Annotator) annotateUser(functions []*profile.Function, inlined string) (*Result, error) {
	result := &Result{Name: cmp.Or(inlined, functions[0].Name), Event: a.Event}
	var hosts []*userHost
	var listed []*profile.Function
	var failure error
	for _, f := range functions {
		h, err := a.cutUser(f)
		if err != nil {
			failure = cmp.Or(failure, err)
			result.note(profile.Notice{Kind: profile.NamesakeFailed, Cause: err.Error()})
			continue
		}
		if !h.HasSource {
			result.note(profile.Notice{Kind: profile.BinaryWithoutLines, Names: []string{f.Object.Name}})
		}
		h.isNamed = inlined == ""
		hosts = append(hosts, h)
		listed = append(listed, f)
	}
	switch {
	case len(hosts) == 0:
		return nil, failure
	case len(hosts) == 1 || inlined != "":
		result.Functions, result.Total = a.listUser(result, hosts, focus{inlined: inlined})
		return result, nil
	}
	var namesakes [][]*Function
	for i := range hosts {
		listings, _ := a.listUser(result, hosts[i:i+1], focus{})
		namesakes = append(namesakes, listings)
	}
	slices.SortStableFunc(namesakes, func(x, y []*Function) int {
		return cmp.Compare(y[0].Total.Period, x[0].Total.Period)
	})
	result.Functions = slices.Concat(namesakes...)
	// One namesake may call another.
	result.Total = a.BreakdownOf(listed, cost.Detail{}).Weight
	return result, nil
}

func (a Annotator) listUser(result *Result, hosts []*userHost, on focus) (listed []*Function, total profile.Weight) {
	var functions []*profile.Function
	var plain []*host
	hostOf := map[*profile.Function]*host{}
	binaryOf := map[*profile.Object]Binary{}
	for _, h := range hosts {
		functions = append(functions, h.of)
		plain = append(plain, &h.host)
		hostOf[h.of] = &h.host
		binaryOf[h.Object] = h.binary
	}
	breakdown := a.BreakdownOf(functions, cost.Detail{Describe: func(location *profile.Location) cost.Place {
		h := hostOf[location.Function]
		block, sums := h.blockOf(location)
		if block == nil {
			return cost.Place{Outside: !h.isNamed}
		}
		return cost.Place{Source: block.source, Inlined: block.Inlined, Sums: sums, Outside: h.depth(on, block.Inlined) == 0}
	}})
	texts := sourceTexts{files: a.options.Files, lines: map[string][]string{"": nil}}
	for _, l := range a.newSheet(on, plain, breakdown).listings {
		listed = append(listed, l.finish(func(file string) []string { return texts.read(binaryOf[l.Object], file) }))
	}
	result.note(texts.notices(hosts[0].Object)...)
	return listed, breakdown.Weight
}

func (a Annotator) checkUser(f *profile.Function, arch isa.Arch) error {
	switch {
	case f.Object.Kind != profile.KindUser:
		return fmt.Errorf("%s is kernel code, which a recording does not hold; "+
			"annotate takes BPF programs and user functions", f.Name)
	case a.options.Files == nil:
		return fmt.Errorf("%s is user code, which a recording does not hold", f.Name)
	case f.Symbol == "" || f.Size == 0 || f.Size > maxUserSize:
		return fmt.Errorf("no symbol in %s says where %s starts and ends", f.Object.Path, f.Name)
	case arch == isa.Unknown:
		return fmt.Errorf("user code can be annotated for x86 and arm64, and this recording is from %q",
			a.Profile.Header.Arch)
	}
	return nil
}

func (a Annotator) cutUser(f *profile.Function) (*userHost, error) {
	arch := isa.ParseArch(a.Profile.Header.Arch)
	if err := a.checkUser(f, arch); err != nil {
		return nil, err
	}
	binary, err := a.options.Files.Binary(f.Object)
	var code []byte
	if err == nil {
		code, err = binary.Code(f.Start, f.Size)
	}
	if err != nil {
		return nil, fmt.Errorf("annotating %s needs its binary, which --symfs can point to: %w", f.Name, err)
	}
	h := &userHost{of: f, binary: binary}
	h.key = f.Label()
	h.Function = Function{
		Name: f.Name, Label: f.Label(), Symbol: f.Symbol, Object: f.Object, Addr: binary.Address(f.Start), Size: f.Size,
	}
	native := arch.Disassemble(code, h.Addr, h.nameTarget)
	var last *Block
	for _, instruction := range native {
		source, inlined := binary.Source(instruction.Addr - h.Addr + f.Start)
		if source.Line == 0 {
			source = profile.SourceLine{}
		}
		if last == nil || last.source != source || !slices.Equal(last.Inlined, inlined) {
			h.addBlock(source, inlined, instruction.Addr, 0)
			last = h.Blocks[len(h.Blocks)-1]
		}
		last.End = instruction.Addr + uint64(instruction.Len)
	}
	if a.options.Instructions || !h.HasSource {
		h.addNative(native)
	}
	return h, nil
}

// nameTarget names the ELF address that an instruction goes to, or returns "".
func (h *userHost) nameTarget(target uint64) string {
	offset := target - h.Addr + h.of.Start
	symbol, ok := h.binary.Symbol(offset)
	if !ok || h.binary.Address(offset) != target {
		return ""
	}
	return isa.WithOffset(binaries.Demangle(symbol.Name), offset-symbol.Start)
}

// sourceTexts reads each source file once, and remembers those that are missing or changed.
type sourceTexts struct {
	files            Files
	lines            map[string][]string
	missing, changed []string
}

func (t *sourceTexts) read(binary Binary, file string) []string {
	if lines, known := t.lines[file]; known {
		return lines
	}
	lines, stale, err := t.files.Source(binary, file)
	t.lines[file] = lines
	if err != nil {
		t.missing = append(t.missing, file)
	} else if stale {
		t.changed = append(t.changed, file)
	}
	return lines
}

func (t *sourceTexts) notices(object *profile.Object) (notices []profile.Notice) {
	if len(t.missing) > 0 {
		notices = append(notices, profile.Notice{Kind: profile.UnreadableSource, Names: t.missing})
	}
	if len(t.changed) > 0 {
		names := append([]string{object.Name}, t.changed...)
		notices = append(notices, profile.Notice{Kind: profile.ChangedSource, Names: names})
	}
	return notices
}
