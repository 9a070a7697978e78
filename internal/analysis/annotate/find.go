package annotate

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/base/spelling"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/profile"
)

// place is a name, perhaps with an offset and the function's size as the kernel prints them: name+0x8a/0x1f0.
type place struct {
	name         string
	offset, size uint64
	hasOffset    bool
}

var placeSyntax = regexp.MustCompile(`^(?:\? |RIP: \w+:|(?:pc|lr) : )?(.+)\+(0x[[:xdigit:]]{1,16}|\d{1,18})(?:/(0x[[:xdigit:]]{1,16}))?(?: .*)?$`)

func parsePlace(typed string) place {
	parts := placeSyntax.FindStringSubmatch(strings.TrimSpace(typed))
	if parts == nil {
		return place{name: typed}
	}
	number := func(text string) uint64 {
		base := 10
		if digits, isHex := strings.CutPrefix(text, "0x"); isHex {
			text, base = digits, 16
		}
		n, _ := strconv.ParseUint(text, base, 64) // an absent size is 0
		return n
	}
	return place{name: parts[1], offset: number(parts[2]), size: number(parts[3]), hasOffset: true}
}

// target is a function, or all functions, of code that was loaded one or more times.
type target struct {
	loads    []*profile.Program
	function int
	weight   profile.Weight // of the whole programs
}

const wholeProgram = -1

func (t target) hasCode() bool { return t.loads[0].Code != nil }

// findBPF returns the hottest target first.
func (a *Annotator) findBPF(wanted place) []target {
	sampled := map[*profile.Program]int{}
	for _, f := range a.profile.Functions {
		if f.Program != nil && f.Matches(wanted.name) {
			sampled[f.Program] = f.Subprogram
		}
	}
	var targets []target
	for _, program := range a.profile.Programs {
		function, ok := functionNamed(program, wanted.name)
		if !ok {
			function, ok = sampled[program]
		}
		if !ok && !program.Matches(wanted.name) {
			continue
		}
		if function == 0 && !wanted.hasOffset {
			function = wholeProgram
		}
		targets = append(targets, target{loads: []*profile.Program{program}, function: function})
	}
	return a.mergeLoads(targets)
}

func functionNamed(program *profile.Program, name string) (index int, ok bool) {
	if program.Code == nil {
		return 0, false
	}
	// The kernel's symbol and its description of a program can disagree on a tag.
	_, bare, isSymbol := bpfprog.SplitSymbol(name)
	isSymbol = isSymbol && slices.Contains(program.Symbols, name)
	for _, f := range program.Code.Funcs {
		if name == f.Name || name == f.Symbol() || isSymbol && bare != "" && bare == f.Name {
			return f.Index, true
		}
	}
	return 0, false
}

// mergeLoads joins the targets that are loads of the same code, and sorts loads and targets by cost, then newest first.
func (a *Annotator) mergeLoads(targets []target) []target {
	slices.SortStableFunc(targets, func(x, y target) int {
		return cmp.Or(cmp.Compare(a.weights[y.loads[0]].Period, a.weights[x.loads[0]].Period), cmp.Compare(y.loads[0].ID, x.loads[0].ID))
	})
	var merged []target
	byName := map[string][]int{}
	for _, t := range targets {
		program := t.loads[0]
		alike := byName[program.Tag+program.Name]
		found := slices.IndexFunc(alike, func(i int) bool {
			return merged[i].function == t.function && sameCode(merged[i].loads[0].Code, program.Code)
		})
		if found < 0 {
			byName[program.Tag+program.Name] = append(alike, len(merged))
			t.weight = a.weights[program]
			merged = append(merged, t)
			continue
		}
		into := &merged[alike[found]]
		into.loads, into.weight = append(into.loads, program), into.weight.Plus(a.weights[program])
	}
	slices.SortStableFunc(merged, func(x, y target) int { return cmp.Compare(y.weight.Period, x.weight.Period) })
	return merged
}

// sameCode reports whether an offset means the same instruction and the same line in two programs of one tag.
func sameCode(x, y *bpfprog.Program) bool {
	if x == nil || y == nil || x.Name != y.Name || len(x.Raw.Translated) != len(y.Raw.Translated) {
		return false
	}
	return bytes.Equal(x.Raw.FuncTags, y.Raw.FuncTags) && slices.EqualFunc(x.Funcs, y.Funcs, func(f, g *bpfprog.Func) bool {
		return f.Size == g.Size && slices.EqualFunc(f.Lines(), g.Lines(), func(l, m bpfprog.Line) bool {
			l.Addr, m.Addr = l.Addr-f.Addr, m.Addr-g.Addr
			return l == m
		})
	})
}

// findOther returns the user functions of a name, or failing that the kernel's.
func (a *Annotator) findOther(name string) []*profile.Function {
	var user, other []*profile.Function
	for _, f := range a.profile.Functions {
		switch {
		case f.Program != nil || !f.Matches(name):
		case f.Object.Kind == profile.KindUser:
			user = append(user, f)
		default:
			other = append(other, f)
		}
	}
	if len(user) > 0 {
		return user
	}
	return other
}

func (a *Annotator) notFound(name string) error {
	_, bare, isSymbol := bpfprog.SplitSymbol(name)
	var bpf, others []string
	for _, program := range a.profile.Programs {
		bpf = append(bpf, program.Name)
		if program.Code == nil {
			continue
		}
		for _, f := range program.Code.Funcs {
			if isSymbol && bare != "" && bare == f.Name {
				return fmt.Errorf("the recording has %s, and not %s: another tag means other code, in which offsets differ", f.Symbol(), name)
			}
			bpf = append(bpf, f.Label())
		}
	}
	if _, err := strconv.ParseUint(name, 10, 32); err == nil {
		return fmt.Errorf("the recording has no BPF program with ID %s; 'hotbee prog list -i FILE' lists them", name)
	}
	for _, f := range a.profile.Functions {
		if f.Object.Kind == profile.KindUser && f.Symbol != "" {
			others = append(others, f.Name)
		}
	}
	typed := cmp.Or(bare, name)
	return fmt.Errorf("the recording has no BPF program and no sampled function named %q%s", name,
		cmp.Or(spelling.Hint(typed, bpf), spelling.Hint(typed, others), "; 'hotbee report' shows what it has"))
}

// FindEvent returns the index of the event of a name, with or without its modifiers. "" stands for the main event.
func FindEvent(p *profile.Profile, name string) (int32, error) {
	if name == "" {
		return p.MainEvent(), nil
	}
	var names []string
	for _, event := range p.Events {
		names = append(names, event.Name)
	}
	index := slices.Index(names, name)
	if index < 0 {
		index = slices.IndexFunc(names, func(full string) bool { return strings.HasPrefix(full, name+":") })
	}
	if index < 0 {
		return 0, fmt.Errorf("the recording has no event %q; it has %s", name, strings.Join(names, ", "))
	}
	return int32(index), nil
}
