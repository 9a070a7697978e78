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

// Files gives the code outside BPF, and its source.
type Files interface {
	// Binary returns the file that was mapped, and never one with another build ID.
	Binary(object *profile.Object) (Binary, error)
	// Kernel returns a function of the kernel or of a module.
	Kernel(f *profile.Function) (*binaries.KernelCode, error)
	// Source returns the lines of a source file. stale says that it changed after the binary was built.
	Source(binary Binary, path string) (lines []string, stale bool, err error)
}

// Binary is an executable or a library, addressed by file offsets, or a kernel function, by a profile's addresses.
type Binary interface {
	Path() string
	Code(fileOffset, size uint64) ([]byte, error)
	Address(fileOffset uint64) uint64
	Symbol(fileOffset uint64) (annex.Symbol, bool)
	Source(fileOffset uint64) (profile.SourceLine, []profile.InlinedCall)
}

// maxFunctionSize is far above any function that a compiler makes, and stops a false symbol from filling memory.
const maxFunctionSize = 4 << 20

// HotFunctions returns the named user or kernel functions that have samples of their own, the hottest first.
func (a Annotator) HotFunctions(kind profile.Kind) []*profile.Function {
	self := a.SelfByFunction()
	hot := slices.DeleteFunc(slices.Clone(a.Profile.Functions), func(f *profile.Function) bool {
		return self[f.Index].Count == 0 || f.Object.Kind != kind || f.Symbol == "" || !a.isInObjects(f)
	})
	slices.SortFunc(hot, func(x, y *profile.Function) int {
		return cmp.Or(cmp.Compare(self[y.Index].Period, self[x.Index].Period), cmp.Compare(x.Label(), y.Label()))
	})
	return hot
}

func (a Annotator) isInObjects(f *profile.Function) bool {
	filter := profile.Filter{Objects: a.options.Objects}
	return filter.KeepsFunction(f)
}

func (a Annotator) costliest(functions []*profile.Function) *profile.Function {
	period := func(f *profile.Function) uint64 {
		return a.BreakdownOf([]*profile.Function{f}, cost.Detail{}).Weight.Period
	}
	return slices.MaxFunc(functions, func(x, y *profile.Function) int { return cmp.Compare(period(x), period(y)) })
}

// hostsOf returns the user or kernel functions that have samples in an inlined function.
// It reads the debug information of all sampled binaries, so it comes last.
func (a Annotator) hostsOf(inlined string, kind profile.Kind) (hosts []*profile.Function) {
	if a.options.Files == nil {
		return nil
	}
	opened := map[*profile.Function]Binary{}
	isWanted := func(call profile.InlinedCall) bool { return call.Name == inlined }
	for i := range a.Profile.Locations {
		location := &a.Profile.Locations[i]
		f := location.Function
		if f.Object.Kind != kind || f.Symbol == "" || !a.isInObjects(f) || slices.Contains(hosts, f) {
			continue
		}
		binary, tried := opened[f]
		if !tried {
			binary, _ = a.open(f) // one that is missing holds no such function
			opened[f] = binary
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

func (a Annotator) open(f *profile.Function) (Binary, error) {
	if f.Object.Kind == profile.KindKernel {
		code, err := a.openKernel(f)
		if err != nil {
			return nil, err
		}
		return code, nil
	}
	if f.Object.IsGenerated {
		return nil, fmt.Errorf("%s was compiled at run time, so only its name is known, and not its code", f.Name)
	}
	binary, err := a.options.Files.Binary(f.Object)
	if err != nil {
		return nil, fmt.Errorf("annotating %s needs its binary, which --symfs can point to: %w", f.Name, err)
	}
	return binary, nil
}

// binaryHost is a host in a binary or in the kernel.
type binaryHost struct {
	host
	of     *profile.Function
	binary Binary
	// kernel is the same as binary, or nil for user code.
	kernel *binaries.KernelCode
}

// annotateBinary annotates each of some functions, or else a function that was inlined into them.
func (a Annotator) annotateBinary(functions []*profile.Function, inlined string) (*Result, error) {
	result := &Result{Name: cmp.Or(inlined, functions[0].Name), Event: a.Event}
	var hosts []*binaryHost
	var listed []*profile.Function
	var failure error
	for _, f := range functions {
		h, err := a.cutBinary(f)
		if err != nil {
			failure = cmp.Or(failure, err)
			result.note(profile.Notice{Kind: profile.NamesakeFailed, Cause: err.Error()})
			continue
		}
		if h.kernel != nil {
			a.explainKernel(result, h)
		} else if !h.HasSource {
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
		result.Functions, result.Total = a.listBinary(result, hosts, focus{inlined: inlined})
		return result, nil
	}
	var namesakes [][]*Function
	for i := range hosts {
		listings, _ := a.listBinary(result, hosts[i:i+1], focus{})
		namesakes = append(namesakes, listings)
	}
	slices.SortStableFunc(namesakes, func(x, y []*Function) int {
		return cmp.Compare(y[0].Total.Period, x[0].Total.Period)
	})
	result.Functions = slices.Concat(namesakes...)
	result.Name = result.Functions[0].Name
	// One namesake may call another.
	result.Total = a.BreakdownOf(listed, cost.Detail{}).Weight
	return result, nil
}

func (a Annotator) listBinary(
	result *Result, hosts []*binaryHost, on focus,
) (listed []*Function, total profile.Weight) {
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
	describe := func(location *profile.Location) cost.Place {
		h := hostOf[location.Function]
		block, sums := h.blockOf(location)
		if block == nil {
			return cost.Place{Outside: !h.isNamed}
		}
		return cost.Place{Source: block.source, Inlined: block.Inlined, Sums: sums, Outside: h.depth(on, block.Inlined) == 0}
	}
	breakdown := a.BreakdownOf(functions, cost.Detail{Describe: describe, OnlyWritten: !a.options.AsCompiled})
	texts := sourceTexts{files: a.options.Files, lines: map[string][]string{"": nil}}
	for _, l := range a.newSheet(on, plain, breakdown).listings {
		f := l.finish(func(file string) []string { return texts.read(binaryOf[l.Object], file) })
		f.lacksText = f.Object.Kind == profile.KindKernel && lacksText(f)
		listed = append(listed, f)
	}
	result.note(texts.notices(hosts[0].Object)...)
	return listed, breakdown.Weight
}

func (a Annotator) checkBinary(f *profile.Function, arch isa.Arch) error {
	switch {
	case a.options.Files == nil:
		return fmt.Errorf("%s is %s code, and only BPF can be shown here", f.Name, f.Object.Kind)
	case f.Symbol == "" || f.Size == 0 || f.Size > maxFunctionSize:
		return fmt.Errorf("no symbol in %s says where %s starts and ends", f.Object.Path, f.Name)
	case arch == isa.Unknown:
		return fmt.Errorf("%s code can be annotated for x86 and arm64, and this recording is from %q",
			f.Object.Kind, a.Profile.Header.Arch)
	}
	return nil
}

func (a Annotator) cutBinary(f *profile.Function) (*binaryHost, error) {
	arch := isa.ParseArch(a.Profile.Header.Arch)
	if err := a.checkBinary(f, arch); err != nil {
		return nil, err
	}
	binary, err := a.open(f)
	if err != nil {
		return nil, err
	}
	code, err := binary.Code(f.Start, f.Size)
	if err != nil {
		return nil, fmt.Errorf("cannot read the code of %s: %w", f.Name, err)
	}
	h := &binaryHost{of: f, binary: binary}
	h.kernel, _ = binary.(*binaries.KernelCode)
	h.key = f.Label()
	h.Function = Function{
		Name: f.Name, Label: f.Label(), Symbol: f.Symbol, Object: f.Object, Addr: binary.Address(f.Start), Size: f.Size,
	}
	native := arch.Disassemble(code, h.Addr, h.nameTarget)
	if h.kernel != nil {
		nameReferents(arch, native, h.kernel)
	}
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
	if a.options.Instructions || !h.HasSource || h.kernel != nil {
		a.addNative(&h.host, arch, native)
	}
	return h, nil
}

// nameTarget names the ELF address that an instruction goes to, or returns "".
func (h *binaryHost) nameTarget(target uint64) string {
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
