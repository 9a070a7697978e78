package event

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/base/spelling"
)

// Field is an argument that a probe's samples are to have. It is spelled "[NAME=]ARGUMENT[:TYPE]", as in perf probe.
type Field struct {
	Name     string
	Argument string // "arg0" or "retval"
	Style    Style
	Size     int // of a number whose style was given, in bytes
}

// Style says how a field is read and printed.
type Style uint8

// The styles. Native goes by what is known of the argument.
const (
	Native Style = iota
	Signed
	Unsigned
	Hex
	String
	UserString
)

// IsString reports whether the field is what the argument points to.
func (s Style) IsString() bool { return s == String || s == UserString }

// maxFields keeps a probe's program within what the verifier follows.
const maxFields = 16

var (
	argumentPattern = regexp.MustCompile(`^(arg\d+|retval)(:|$)`)
	namePattern     = regexp.MustCompile(`^[A-Za-z_]\w{0,63}$`)

	numberStyles = map[byte]Style{'s': Signed, 'u': Unsigned, 'x': Hex}
	typeNames    = strings.Fields("string ustring s8 s16 s32 s64 u8 u16 u32 u64 x8 x16 x32 x64")
)

// isField tells "name=arg0:string" from the term that names the event.
func (t term) isField() bool {
	if !t.hasValue {
		return argumentPattern.MatchString(t.name)
	}
	isTyped := strings.Contains(t.value, ":")
	return argumentPattern.MatchString(t.value) && (isTyped || !slices.Contains(commonTerms, t.name))
}

func (p *Probe) addField(t term) error {
	spelled := t.name
	if t.hasValue {
		spelled = t.value
	}
	argument, typeName, isTyped := strings.Cut(spelled, ":")
	field := Field{Name: argument, Argument: argument}
	if t.hasValue {
		field.Name = t.name
	}
	switch {
	case !namePattern.MatchString(field.Name) || strings.HasPrefix(field.Name, "common_"):
		return fmt.Errorf("%q cannot name a field: use letters, digits and _, and do not start with common_", field.Name)
	case slices.ContainsFunc(p.Fields, func(other Field) bool { return other.Name == field.Name }):
		return fmt.Errorf("two fields are named %s; name one otherwise, as in other=%s", field.Name, spelled)
	case len(p.Fields) == maxFields:
		return fmt.Errorf("a probe has at most %d fields", maxFields)
	case isTyped && !slices.Contains(typeNames, typeName):
		return fmt.Errorf("unknown type %q; the types are %s", typeName, strings.Join(typeNames, ", "))
	case typeName == "string":
		field.Style = String
	case typeName == "ustring":
		field.Style = UserString
	case isTyped:
		bits, _ := strconv.Atoi(typeName[1:]) // it is one of typeNames
		field.Style, field.Size = numberStyles[typeName[0]], bits/8
	}
	p.Fields = append(p.Fields, field)
	return nil
}

func unknownProbeTerm(t term) error {
	hint := spelling.Hint(t.name, commonTerms)
	if hint == "" {
		hint = "; spell a field [NAME=]ARGUMENT[:TYPE], as in path=arg0:string"
	}
	return fmt.Errorf("unknown term %q%s", t.name, hint)
}
