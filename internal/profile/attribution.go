package profile

// Role is what a kernel function means for attribution.
type Role struct {
	// Interrupt marks an entry to an interrupt or a softirq. What runs inside is not the interrupted code's cost.
	Interrupt bool
	// EnablesInterrupts marks where samples land that fell due while interrupts were off.
	EnablesInterrupts bool
	// Thunk marks code that stands in for one return or indirect jump, and so is its user's own code.
	Thunk bool
	// Hook names the way of reaching programs that the function is part of, such as "kprobe".
	Hook string
	// HookSelfOnly says that what the function calls is not overhead. A trampoline also calls the traced function.
	HookSelfOnly bool
}

// HookTestRun is the Hook of the kernel's loop around a program under BPF_PROG_TEST_RUN.
const HookTestRun = "test run"

// Charge says on whose account a sample goes. With neither a Program nor a Hook, it has nothing to do with BPF.
type Charge struct {
	// Program is the innermost program that was running, or nil.
	Program *Program
	// Frame is the index in the stack of the program's frame, whose line bears the cost, or of the hook's.
	Frame int
	// Helper is the kernel function that the line had called, or nil if the program's own code ran.
	Helper *Function
	// Hook is set instead of Program for the cost of reaching a program.
	Hook string
	// Deferred says that the time was spent earlier, with interrupts off, and not where the sample landed.
	Deferred bool
}

// Charge attributes a sample. Time in kernel code that a program called belongs to
// that program and to the calling line, unless an interrupt lies between the two.
func (p *Profile) Charge(s *Sample) Charge {
	charge := ChargeStack(len(s.Stack), func(i int) *Function { return p.Locations[s.Stack[i]].Function })
	charge.Deferred = p.Deferred(s)
	return charge
}

// Deferred reports whether a sample fell due while interrupts were off, and landed where they came back on.
func (p *Profile) Deferred(s *Sample) bool {
	return p.Events[s.Event].Maskable && p.Locations[s.Stack[0]].Function.Role.EnablesInterrupts
}

// ChargeStack is Charge, less Deferred, for a stack of any form, innermost frame first.
func ChargeStack(depth int, function func(frame int) *Function) Charge {
	var callee *Function
	for i := range depth {
		switch f := function(i); {
		case f.Program != nil:
			return Charge{Program: f.Program, Frame: i, Helper: callee}
		case f.Role.Hook != "" && (i == 0 || !f.Role.HookSelfOnly):
			return Charge{Hook: f.Role.Hook, Frame: i}
		case f.Role.Interrupt || f.Object.Kind == KindUser:
			return Charge{}
		case !f.Role.Thunk:
			callee = f
		}
	}
	return Charge{}
}

// HelperName is what the helper key calls a charge: the kernel function, or "" for the program's own code.
// A deferred sample is never blamed on the function that merely turned interrupts back on.
func (p *Profile) HelperName(s *Sample, charge Charge) string {
	switch {
	case charge.Helper == nil:
		return ""
	case charge.Deferred && p.UnlockedBy(s, charge) != nil:
		return "[interrupts off before " + charge.Helper.Name + "]"
	}
	return charge.Helper.Name
}

// UnlockedBy returns the helper with which a program ended a region of its own that ran with
// interrupts off, if the sample was deferred to there. It is nil if the region was inside a helper.
func (p *Profile) UnlockedBy(s *Sample, charge Charge) *Function {
	if !charge.Deferred || charge.Helper == nil {
		return nil
	}
	for _, id := range s.Stack[:charge.Frame] {
		if !p.Locations[id].Function.Role.EnablesInterrupts {
			return nil
		}
	}
	return charge.Helper
}
