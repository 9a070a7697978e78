package annotate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
)

// Callee returns the kernel function that a call ran, or nil if it ran none with a name.
// Of several with that name, it is the one with the most samples.
func (a Annotator) Callee(call *Call) *profile.Function {
	if call.Kind != profile.KindKernel || call.Inlined || call.Expanded {
		return nil
	}
	var found []*profile.Function
	for _, f := range a.Profile.Functions {
		if f.Object.Kind == profile.KindKernel && f.Symbol == call.Name && !f.Inlined {
			found = append(found, f)
		}
	}
	switch len(found) {
	case 0:
		return nil
	case 1:
		return found[0]
	}
	return a.costliest(found)
}

// ranAs returns the kernel functions that the verifier put in the place of a helper, such as those of a kind of map.
func (a Annotator) ranAs(helper string) []*profile.Function {
	names := map[string]bool{}
	for _, entry := range a.Entries {
		if entry.Charge.Load == nil {
			continue
		}
		if callee := a.Helper(entry); callee.Helper == helper && callee.Kind == profile.KindKernel {
			names[callee.Name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(a.Profile.Functions), func(f *profile.Function) bool {
		return f.Object.Kind != profile.KindKernel || !names[f.Symbol] || !a.isInObjects(f)
	})
}

// openKernel says where else the code could come from, if it is missing.
func (a Annotator) openKernel(f *profile.Function) (*binaries.KernelCode, error) {
	code, err := a.options.Files.Kernel(f)
	switch {
	case err == nil:
		return code, nil
	case !errors.Is(err, binaries.ErrNoKernelCode) || !strings.HasPrefix(f.Object.Name, "["):
		return nil, fmt.Errorf("%s is kernel code: %w", f.Name, err)
	case strings.HasPrefix(f.Object.Name, "[kernel."):
		return nil, fmt.Errorf("%s is kernel code: %w; install the debug file of Linux %s, or name it with --vmlinux",
			f.Name, err, a.Profile.Header.OSRelease)
	}
	return nil, fmt.Errorf("%s is kernel code: %w; install the module %s of Linux %s, here or under --symfs",
		f.Name, err, f.Object.Name, a.Profile.Header.OSRelease)
}

// explainKernel says what a kernel function's listing lacks.
func (a Annotator) explainKernel(result *Result, h *binaryHost) {
	if h.kernel.AsBuilt != "" {
		result.note(profile.Notice{Kind: profile.KernelAsBuilt, Names: []string{h.kernel.AsBuilt}})
	}
	if h.HasSource || h.kernel.Path() != "" {
		return
	}
	notice := profile.Notice{Kind: profile.KernelWithoutLines, Names: []string{h.Object.Name, a.Profile.Header.OSRelease}}
	if h.kernel.Fault != nil {
		notice.Cause = h.kernel.Fault.Error()
	}
	result.note(notice)
}

// nameReferents puts names in place of the operands that a module's file leaves open.
func nameReferents(arch isa.Arch, native []isa.Line, code *binaries.KernelCode) {
	for i := range native {
		instruction := &native[i]
		name := code.Referent(instruction)
		switch {
		case name == "":
		case instruction.Class.IsDirect():
			text := arch.Text(instruction.Bytes, instruction.Addr)
			instruction.Text = text[:strings.LastIndexByte(text, ' ')+1] + "<" + name + ">"
			instruction.Target = 0
		default:
			instruction.Text += "  # " + name
		}
	}
}

// lacksText is the usual case with a distribution's debug file, which comes without the kernel's source.
func lacksText(f *Function) bool {
	return !slices.ContainsFunc(f.Lines, func(line *Line) bool { return line.Text != "" })
}
