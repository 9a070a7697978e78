package profile_test

import (
	"strings"
	"testing"

	"hotbee/internal/profile"
)

func TestCharge(t *testing.T) {
	filter := keptLoad(t, 1, function("filter", 8), function("parse", 8), function("callback", 8))
	probe := keptLoad(t, 2, function("probe", 8))
	brief := missedLoad(3, "brief")
	inlined := subprogram(filter, 0)
	inlined.Inlined = true
	unlock := inKernel("unlock", profile.Role{EnablesInterrupts: true})
	functions := map[string]*profile.Function{
		"filter":      subprogram(filter, 0),
		"parse":       subprogram(filter, 1),
		"callback":    subprogram(filter, 2),
		"inlined":     inlined,
		"probe":       subprogram(probe, 0),
		"brief":       {Name: "brief", Object: bpfCode, Load: brief},
		"brief_inner": {Name: "brief_inner", Object: bpfCode, Load: brief},
		"helper":      inKernel("helper", profile.Role{}),
		"thunk":       inKernel("thunk", profile.Role{Thunk: true}),
		"interrupt":   inKernel("interrupt", profile.Role{Interrupt: true}),
		"hook":        inKernel("hook", profile.Role{Hook: "kprobe"}),
		"trampoline":  inKernel("trampoline", profile.Role{Hook: "trampoline", HookSelfOnly: true}),
		"unlock":      unlock,
		"restore":     inKernel("restore", profile.Role{EnablesInterrupts: true}),
		"main":        {Name: "main", Object: server},
	}
	// The stacks are innermost first.
	for names, want := range map[string]profile.Charge{
		"main":        {},
		"helper main": {},

		"filter hook main":              {Load: filter},
		"helper helper filter hook":     {Load: filter, Frame: 2, Outermost: 2},
		"thunk filter":                  {Load: filter, Frame: 1, Outermost: 1},
		"helper thunk parse filter":     {Load: filter, Frame: 2, Outermost: 3},
		"inlined filter hook":           {Load: filter, Outermost: 1},
		"callback helper parse filter":  {Load: filter, Outermost: 3},
		"helper callback helper filter": {Load: filter, Frame: 1, Outermost: 3},
		"brief_inner brief hook":        {Load: brief, Outermost: 1},

		// What interrupts a program, or is set off by it, is not its cost.
		"helper interrupt filter":         {},
		"probe hook helper filter":        {Load: probe},
		"helper hook helper filter":       {Hook: "kprobe", Frame: 1},
		"filter helper filter":            {Load: filter},
		"callback interrupt parse filter": {Load: filter},
		"callback hook helper filter":     {Load: filter},
		"callback helper probe filter":    {Load: filter},

		"hook main":         {Hook: "kprobe"},
		"trampoline main":   {Hook: "trampoline"},
		"helper trampoline": {},

		"unlock filter":         {Load: filter, Frame: 1, Outermost: 1, Unlock: unlock},
		"restore unlock filter": {Load: filter, Frame: 2, Outermost: 2, Unlock: unlock},
		"unlock helper filter":  {Load: filter, Frame: 2, Outermost: 2}, // the helper's own lock
		"helper unlock filter":  {Load: filter, Frame: 2, Outermost: 2},
		"unlock main":           {},
	} {
		var stack []*profile.Function
		for name := range strings.FieldsSeq(names) {
			stack = append(stack, functions[name])
		}
		p, sample := sampleOf(stack...)
		if got := p.Charge(sample); got != want {
			t.Errorf("%s: got %+v, want %+v", names, got, want)
		}
	}
}

func TestOnlyAMaskableEventIsDeferred(t *testing.T) {
	load := keptLoad(t, 1, function("filter", 8))
	p, sample := sampleOf(inKernel("unlock", profile.Role{EnablesInterrupts: true}), subprogram(load, 0))
	if !p.Deferred(sample) {
		t.Error("a timer's sample in an unlock is not deferred")
	}
	p.Events[0].Maskable = false
	if p.Deferred(sample) || p.Charge(sample).Unlock != nil {
		t.Error("a sample by NMI is deferred")
	}
}

func TestThunksAreNotCallees(t *testing.T) {
	thunk := inKernel("thunk", profile.Role{Thunk: true})
	plain := inKernel("plain", profile.Role{})
	p, sample := sampleOf(thunk, plain, thunk, thunk, plain, plain)
	for frame, want := range map[int]int{0: -1, 1: -1, 4: 1, 5: 4} {
		if got := p.Callee(sample, frame); got != want {
			t.Errorf("frame %d called frame %d, want %d", frame, got, want)
		}
	}
}
