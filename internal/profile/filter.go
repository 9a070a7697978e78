package profile

import (
	"fmt"
	"slices"

	"hotbee/internal/base/spelling"
)

// Filter chooses samples by who ran what. An empty list lets everything through.
type Filter struct {
	Comms      []string
	Pids, Tids []int32
	Programs   []string // by name, ID or symbol; the time of the helpers they call is theirs too
	Objects    []string // by name or path
	Symbols    []string
}

// KeepsThread reports whether a thread passes.
func (f *Filter) KeepsThread(t *Thread) bool {
	return passes(f.Comms, t.Comm) && passes(f.Pids, t.Pid) && passes(f.Tids, t.Tid)
}

// KeepsProgram reports whether a sample that is charged to a program, or to none, passes.
func (f *Filter) KeepsProgram(p *Program) bool {
	return len(f.Programs) == 0 || p != nil && slices.ContainsFunc(f.Programs, p.Matches)
}

// KeepsFunction reports whether a frame passes.
func (f *Filter) KeepsFunction(function *Function) bool {
	return (passes(f.Objects, function.Object.Name) || passes(f.Objects, function.Object.Path)) &&
		(len(f.Symbols) == 0 || slices.ContainsFunc(f.Symbols, function.Matches))
}

func passes[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

// CheckPrograms refuses a program's name that matches none of a recording's, and suggests the nearest.
func (f *Filter) CheckPrograms(programs []*Program) error {
	return checkNames("BPF program", f.Programs, programs, (*Program).Matches, func(p *Program) string { return p.Name })
}

// Check refuses a name that matches nothing in the profile, since an empty result would hide the slip.
func (f *Filter) Check(p *Profile) error {
	if err := f.CheckPrograms(p.Programs); err != nil {
		return err
	}
	hasComm := func(t Thread, name string) bool { return t.Comm == name }
	if err := checkNames("sampled command", f.Comms, p.Threads, hasComm, func(t Thread) string { return t.Comm }); err != nil {
		return err
	}
	inObject := func(f *Function, name string) bool { return f.Object.Name == name || f.Object.Path == name }
	if err := checkNames("sampled shared object", f.Objects, p.Functions, inObject, func(f *Function) string { return f.Object.Name }); err != nil {
		return err
	}
	return checkNames("sampled function", f.Symbols, p.Functions, (*Function).Matches, func(f *Function) string { return f.Name })
}

// checkNames lets a list pass if any of its names matches: a script may list more than one recording has.
func checkNames[T any](noun string, wanted []string, items []T, matches func(T, string) bool, nameOf func(T) string) error {
	if len(wanted) == 0 {
		return nil
	}
	names := make([]string, len(items))
	for i, item := range items {
		if slices.ContainsFunc(wanted, func(name string) bool { return matches(item, name) }) {
			return nil
		}
		names[i] = nameOf(item)
	}
	return fmt.Errorf("the recording has no %s named %q%s", noun, wanted[0], spelling.Hint(wanted[0], names))
}

// Filtered returns a profile of only the samples that pass, as if no others had been taken.
func (p *Profile) Filtered(f *Filter) *Profile {
	kept := *p
	kept.Events, kept.Samples = slices.Clone(p.Events), make([]Sample, 0, len(p.Samples))
	for i := range p.Samples {
		s := &p.Samples[i]
		if f.KeepsThread(&p.Threads[s.Thread]) && f.KeepsFunction(p.Locations[s.Stack[0]].Function) &&
			(len(f.Programs) == 0 || f.KeepsProgram(p.Charge(s).Program)) {
			kept.Samples = append(kept.Samples, *s)
		} else {
			kept.Events[s.Event].Samples -= s.Count
			kept.Events[s.Event].Period -= s.Period
		}
	}
	return &kept
}
