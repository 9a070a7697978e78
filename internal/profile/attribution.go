package profile

// Role is what a kernel function means for attribution.
type Role struct {
	// Interrupt marks an entry to an interrupt or a softirq. What runs inside is not the interrupted code's cost.
	Interrupt bool
	// EnablesInterrupts marks where samples land that fell due while interrupts were off.
	EnablesInterrupts bool
	// Hook names the way of reaching programs that the function is part of, such as "kprobe".
	Hook string
	// HookSelfOnly says that what the function calls is not overhead. A trampoline also calls the traced function.
	HookSelfOnly bool
}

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
	leaf := p.Locations[s.Stack[0]].Function
	charge := Charge{Deferred: leaf.Role.EnablesInterrupts && p.Events[s.Event].Maskable}
	var callee *Function
	for i, id := range s.Stack {
		function := p.Locations[id].Function
		switch role := &function.Role; {
		case function.Program != nil:
			charge.Program, charge.Frame, charge.Helper = function.Program, i, callee
			return charge
		case role.Hook != "" && (i == 0 || !role.HookSelfOnly):
			charge.Hook, charge.Frame = role.Hook, i
			return charge
		case role.Interrupt || function.Object.Kind == KindUser:
			return charge
		}
		callee = function
	}
	return charge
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
