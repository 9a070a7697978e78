package profile

// Role is what a kernel function means for attribution.
type Role struct {
	// Interrupt marks an entry to an interrupt or a softirq. What runs inside is not the interrupted code's cost.
	Interrupt bool
	// EnablesInterrupts marks where samples land that fell due while interrupts were off.
	EnablesInterrupts bool
	// Thunk marks code that stands in for one return or indirect jump, and so is nobody's callee.
	Thunk bool
	// Hook names the way of reaching programs that the function is part of, such as "kprobe".
	Hook string
	// HookSelfOnly says that what the function calls is not overhead. A trampoline also calls the traced function.
	HookSelfOnly bool
}

// HookTestRun is the Hook of the kernel's loop around a program under BPF_PROG_TEST_RUN.
const HookTestRun = "test run"

// Charge says on whose account a sample goes. With neither a Load nor a Hook, it has nothing to do with BPF.
type Charge struct {
	// Load is that of the innermost program that was running, or nil.
	Load *Load
	// Frame is the index in the stack of the program's frame, whose line bears the cost, or of the hook's.
	Frame int
	// Outermost is the index of the frame by which that run of the program began.
	Outermost int
	// Hook is set instead of Load for the cost of reaching a program.
	Hook string
	// Unlock is the helper with which the program ended a region of its own that ran with interrupts off, if
	// the sample was deferred to there. It is nil if there was no such region, or it was inside a helper.
	Unlock *Function
}

// Charge attributes a sample. Time in kernel code that a program called belongs to
// that program and to the calling line, unless an interrupt lies between the two.
func (p *Profile) Charge(s *Sample) Charge {
	charge := ChargeStack(len(s.Stack), func(i int) *Function { return p.FunctionAt(s, i) })
	if charge.Load == nil {
		return charge
	}
	if p.Locations[s.Stack[charge.Frame]].InHarness() {
		return Charge{Hook: HookTestRun, Frame: charge.Frame}
	}
	charge.Outermost = p.outermost(s, &charge)
	if p.Deferred(s) {
		charge.Unlock = p.unlock(s, charge.Frame)
	}
	return charge
}

// InHarness reports whether the location is where a test run enters or leaves its program.
// The empty program pays for that too, so it is no part of the time that the samples share out.
func (l *Location) InHarness() bool {
	code := l.Function.Code()
	return code != nil && code.Index == 0 && l.Function.Load.TestRun != nil && code.FrameCode().Has(l.Addr-code.Addr)
}

// ChargeStack finds the Load or Hook and the Frame for a stack of any form, innermost frame first.
func ChargeStack(depth int, function func(frame int) *Function) Charge {
	for i := range depth {
		f := function(i)
		switch {
		case f.Load != nil:
			return Charge{Load: f.Load, Frame: i}
		case f.Role.Hook != "" && (i == 0 || !f.Role.HookSelfOnly):
			return Charge{Hook: f.Role.Hook, Frame: i}
		case f.Role.Interrupt || f.Object.Kind == KindUser:
			return Charge{}
		}
	}
	return Charge{}
}

// FunctionAt returns the function of one frame of a sample's stack.
func (p *Profile) FunctionAt(s *Sample, frame int) *Function {
	return p.Locations[s.Stack[frame]].Function
}

// FunctionsByLocation returns each location's function. A loop over all samples is faster with it, since it is small.
func (p *Profile) FunctionsByLocation() []*Function {
	functions := make([]*Function, len(p.Locations))
	for id := range functions {
		functions[id] = p.Locations[id].Function
	}
	return functions
}

// Deferred reports whether a sample fell due while interrupts were off, and landed where they came back on.
func (p *Profile) Deferred(s *Sample) bool {
	return p.Events[s.Event].Maskable && p.FunctionAt(s, 0).Role.EnablesInterrupts
}

// Callee returns the index of the frame that another had called, passing over thunks, or -1.
func (p *Profile) Callee(s *Sample, frame int) int {
	for i := frame - 1; i >= 0; i-- {
		if !p.FunctionAt(s, i).Role.Thunk {
			return i
		}
	}
	return -1
}

func (p *Profile) outermost(s *Sample, charge *Charge) int {
	outermost := charge.Frame
	for i := charge.Frame; i < len(s.Stack); i++ {
		f := p.FunctionAt(s, i)
		if f.Load != charge.Load {
			// A helper may stand between a callback and the function that passed it.
			if f.Load != nil || f.Role.Interrupt || f.Role.Hook != "" || f.Object.Kind == KindUser {
				break
			}
			continue
		}
		outermost = i
		// Without the code, it is not known which function is the entry.
		if f.Load.Code != nil && f.Subprogram == 0 && !f.Inlined {
			break
		}
	}
	return outermost
}

func (p *Profile) unlock(s *Sample, frame int) *Function {
	for i := range frame {
		if !p.FunctionAt(s, i).Role.EnablesInterrupts {
			return nil
		}
	}
	if frame == 0 {
		return nil
	}
	return p.FunctionAt(s, frame-1)
}
