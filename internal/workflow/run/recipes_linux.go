package run

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/compile/clang"
	"hotbee/internal/compile/object"
)

// recipe says how one version is built.
type recipe struct {
	name, path, program string
	revision            string // or "" for the work tree
	compiler            clang.Options
	global              string // the NAME=VALUE of --vary, if it names a global
}

// recipesOf lists the versions in the order in which they are shown.
func recipesOf(options *Options) ([]recipe, error) {
	var recipes []recipe
	for i := range max(len(options.Files), len(options.Programs)) {
		r := recipe{path: options.Files[min(i, len(options.Files)-1)]}
		r.name = r.path
		if len(options.Programs) > 0 {
			r.program = options.Programs[min(i, len(options.Programs)-1)]
		}
		if len(options.Programs) > len(options.Files) {
			r.name = r.program
		}
		recipes = append(recipes, r)
	}
	current := recipes[0]
	for i, revision := range options.Against {
		old := current
		old.revision = revision
		old.name = revision
		recipes = slices.Insert(recipes, i, old)
	}
	assignments, err := variations(options.Vary)
	if err != nil {
		return nil, err
	}
	if assignments != nil {
		recipes = slices.Repeat(recipes, len(assignments))
	}
	if err := assignCompilers(recipes, options); err != nil {
		return nil, err
	}
	if assignments != nil {
		vary(recipes, assignments)
	}
	return recipes, nil
}

// variations turns NAME=A,B into NAME=A and NAME=B.
func variations(flag string) ([]string, error) {
	if flag == "" {
		return nil, nil
	}
	name, list, _ := strings.Cut(flag, "=")
	var assignments []string
	for value := range strings.SplitSeq(list, ",") {
		assignments = append(assignments, name+"="+strings.TrimSpace(value))
	}
	if name == "" || len(assignments) < 2 || slices.Contains(assignments, name+"=") {
		return nil, &ChoiceError{fmt.Sprintf("--vary takes a name and two or more values, as in N=1,10; not %q", flag)}
	}
	return assignments, nil
}

// vary takes the name for a macro's, unless the file has a global of that name or is compiled already.
func vary(recipes []recipe, assignments []string) {
	name, _, _ := strings.Cut(assignments[0], "=")
	// A source that needs the macro does not compile without it. Any other fault shows again later.
	plain, err := object.Open(recipes[0].path, recipes[0].compiler)
	isGlobal := err == nil && (plain.Spec.Variables[name] != nil || !strings.HasSuffix(strings.ToLower(plain.Path), ".c"))
	for i, assignment := range assignments {
		r := &recipes[i]
		r.name = assignment
		if isGlobal {
			r.global = assignment
		} else {
			r.compiler.Flags = append(slices.Clip(r.compiler.Flags), "-U"+name+" "+quoteFlag("-D"+assignment))
		}
	}
}

func quoteFlag(flag string) string { return "'" + strings.ReplaceAll(flag, "'", `'\''`) + "'" }

// assignCompilers gives each version the compiler's flags that are for all, and those that start with its number.
func assignCompilers(recipes []recipe, options *Options) error {
	var names []string
	for _, r := range recipes {
		names = append(names, r.name)
	}
	for i := range recipes {
		r := &recipes[i]
		picker := flagPicker{version: i + 1, versions: len(recipes)}
		r.compiler = options.Compiler
		for _, compiler := range picker.pick("--clang", options.Compilers) {
			r.compiler.Clang = compiler
		}
		r.compiler.Includes = picker.pick("-I", options.Compiler.Includes)
		r.compiler.Defines = picker.pick("-D", options.Compiler.Defines)
		r.compiler.Flags = picker.pick("--cflags", options.Compiler.Flags)
		if picker.err != nil {
			return picker.err
		}
		hasNamesake := slices.Contains(names[:i], r.name) || slices.Contains(names[i+1:], r.name)
		if hasNamesake && len(picker.own) > 0 {
			r.name += " (" + strings.Join(picker.own, " ") + ")"
		}
	}
	return nil
}

// flagPicker chooses among the values of flags for one version.
type flagPicker struct {
	version, versions int
	own               []string // the values that were for this version alone
	err               error
}

// pick puts the version's own values last, where they win. Its own folders come first, for the same reason.
func (p *flagPicker) pick(flag string, values []string) []string {
	var shared, own []string
	for _, value := range values {
		prefix, rest, found := strings.Cut(value, ":")
		number, err := strconv.ParseUint(prefix, 10, 16)
		switch {
		case !found || err != nil:
			shared = append(shared, value)
		case number == 0 || int(number) > p.versions:
			const text = "%s %s is for version %d, but the versions are numbered from 1 to %d"
			p.err = &ChoiceError{fmt.Sprintf(text, flag, value, number, p.versions)}
		case int(number) == p.version:
			own = append(own, rest)
		}
	}
	p.own = append(p.own, own...)
	if flag == "-I" {
		return append(own, shared...)
	}
	return append(shared, own...)
}
