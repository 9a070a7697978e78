package annotate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/base/spelling"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/profile"
)

// ErrInlined says that a function has no code of its own, and so cannot be annotated AsCompiled.
var ErrInlined = errors.New("was inlined, so it has neither offsets nor an order of code of its own")

// place is a name, perhaps with an offset and the function's size as the kernel prints them: name+0x8a/0x1f0.
type place struct {
	name         profile.Selector
	offset, size uint64
	hasOffset    bool
}

var placeSyntax = regexp.MustCompile(`^(?:\? |RIP: \w+:|(?:pc|lr) : )?(.+)` +
	`\+(0x[[:xdigit:]]{1,16}|\d{1,18})(?:/(0x[[:xdigit:]]{1,16}))?(?: .*)?$`)

func parsePlace(typed string) place {
	parts := placeSyntax.FindStringSubmatch(strings.TrimSpace(typed))
	if parts == nil {
		return place{name: profile.Selector(typed)}
	}
	number := func(text string) uint64 {
		base := 10
		if digits, isHex := strings.CutPrefix(text, "0x"); isHex {
			text, base = digits, 16
		}
		n, _ := strconv.ParseUint(text, base, 64) // an absent size is 0
		return n
	}
	return place{name: profile.Selector(parts[1]), offset: number(parts[2]), size: number(parts[3]), hasOffset: true}
}

// find looks among BPF programs, then among the functions with symbols, then among those inlined into them.
func (a Annotator) find(wanted place) (*Result, error) {
	name := wanted.name
	isOther := func(load *profile.Load) bool { return name.Match(load) == profile.NoMatch || !a.isLoadInObjects(load) }
	loads := slices.DeleteFunc(slices.Clone(a.Profile.Loads), isOther)
	targets := a.targets(loads, func(load *profile.Load) focus { return a.focusOn(wanted, load) })
	functions := a.findOther(name)
	// A recording also holds the idle programs of others, which must not hide a function of the workload.
	isUser := func(f *profile.Function) bool { return f.Object.Kind == profile.KindUser }
	isIdle := a.Usage(loads...).Sampled.Count == 0
	var hosts []*profile.Function
	if isIdle && len(functions) == 0 {
		hosts = a.hostsOf(string(name), profile.KindUser)
	}
	if len(loads)+len(functions)+len(hosts) == 0 && !wanted.hasOffset {
		functions = a.ranAs(string(name))
	}
	if len(loads)+len(functions)+len(hosts) == 0 {
		hosts = a.hostsOf(string(name), profile.KindKernel)
	}
	isHidden := isIdle && (len(hosts) > 0 || slices.ContainsFunc(functions, isUser))
	switch {
	case len(targets) > 0 && !isHidden:
		return a.annotateBPF(targets)
	case len(functions) > 0:
		return a.annotateBinary(functions, "")
	case len(loads) == 0 && len(hosts) == 0:
		return nil, a.notFound(name)
	case a.options.AsCompiled:
		return nil, fmt.Errorf("%s %w", name, ErrInlined)
	}
	return a.annotateBinary(hosts, string(name))
}

func (a Annotator) focusOn(wanted place, load *profile.Load) focus {
	whole := wanted.name.Match(load) == profile.Whole
	switch {
	case whole && wanted.hasOffset:
		return focus{subprograms: []int{0}}
	case whole || load.Code == nil:
		return focus{whole: true}
	}
	on := focus{subprograms: wanted.name.Subprograms(load)}
	if !a.options.AsCompiled && wanted.name.IsInlinedIn(load.Program) {
		on.inlined = string(wanted.name)
	}
	return on
}

// target is some or all functions of one program, in some or all of its loads.
type target struct {
	// loads are by cost, then the newest first. Those whose code was missed come last.
	loads  []*profile.Load
	focus  focus
	weight profile.Weight // of the whole loads
}

func (t target) hasCode() bool { return t.loads[0].Code != nil }

// targets groups loads by program, the hottest first.
func (a Annotator) targets(loads []*profile.Load, focusOn func(*profile.Load) focus) []target {
	isMissed := func(load *profile.Load) int {
		if load.Code == nil {
			return 1
		}
		return 0
	}
	sorted := slices.SortedStableFunc(slices.Values(loads), func(x, y *profile.Load) int {
		byCost := cmp.Compare(a.Usage(y).Sampled.Period, a.Usage(x).Sampled.Period)
		return cmp.Or(isMissed(x)-isMissed(y), byCost, cmp.Compare(y.ID, x.ID))
	})
	var targets []target
	indexOf := map[*profile.Program]int{}
	for _, load := range sorted {
		at, known := indexOf[load.Program]
		if !known {
			at = len(targets)
			indexOf[load.Program] = at
			targets = append(targets, target{focus: focusOn(load)})
		}
		targets[at].loads = append(targets[at].loads, load)
		targets[at].weight = targets[at].weight.Plus(a.Usage(load).Sampled)
	}
	targets = slices.DeleteFunc(targets, func(t target) bool { return t.focus.isEmpty() })
	slices.SortStableFunc(targets, func(x, y target) int { return cmp.Compare(y.weight.Period, x.weight.Period) })
	return targets
}

// findOther returns the user functions of a name, or failing that the kernel's.
func (a Annotator) findOther(name profile.Selector) []*profile.Function {
	var user, other []*profile.Function
	for _, f := range a.Profile.Functions {
		switch {
		case f.Load != nil || !name.Names(f) || !a.isInObjects(f):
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

func (a Annotator) notFound(name profile.Selector) error {
	if objects := a.options.Objects; len(objects) > 0 {
		return fmt.Errorf("%s has no sampled function named %q", strings.Join(objects, " or "), name)
	}
	if _, isID := name.ID(); isID {
		return fmt.Errorf("the recording has no BPF program with ID %s; 'hotbee prog list -i FILE' lists them", name)
	}
	_, bare, _ := bpfprog.SplitSymbol(string(name))
	for _, load := range a.Profile.Loads {
		if same := profile.Selector(bare).Subprograms(load); len(same) > 0 {
			return fmt.Errorf("the recording has %s, and not %s: another tag means other code, in which offsets differ",
				load.Code.Funcs[same[0]].Symbol(), name)
		}
	}
	var others []string
	for _, f := range a.Profile.Functions {
		if f.Load == nil && f.Symbol != "" {
			others = append(others, f.Label())
		}
	}
	advice := "; 'hotbee report' shows what it has"
	lacksSource := func(program *cost.Program) bool { return program.Source == nil }
	if slices.ContainsFunc(a.Programs, lacksSource) {
		advice += ", and --object adds the functions that were inlined"
	}
	typed := cmp.Or(bare, string(name))
	hint := cmp.Or(spelling.Hint(typed, profile.NamesIn(a.Profile.Loads)), spelling.Hint(typed, others), advice)
	return fmt.Errorf("the recording has no BPF program and no sampled function named %q%s", name, hint)
}
