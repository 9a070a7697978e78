package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/base/spelling"
	"hotbee/internal/profile"
)

// RawSuffix ends the key of a raw field. A field's key is "EVENT.FIELD", with no EVENT where it is for all.
const RawSuffix = "/raw"

// allFields stands for a key for each field of every event, as in perf.
const allFields = "trace_fields"

// noOutput is perf's word for the output of an event that is no tracepoint.
const noOutput = "N/A"

func keyOfField(field profile.Field) Key {
	key := Key(field.Event + "." + field.Name)
	if field.IsRaw {
		key += RawSuffix
	}
	return key
}

// Field reports false for a key that is none of a tracepoint's fields.
func (k Key) Field() (field profile.Field, ok bool) {
	field = splitField(string(k))
	return field, strings.Contains(string(k), ".")
}

// splitField goes by the last dot, since a probe's name has a file's in it.
func splitField(text string) (field profile.Field) {
	text, field.IsRaw = strings.CutSuffix(text, RawSuffix)
	dot := strings.LastIndexByte(text, '.')
	field.Event = text[:max(dot, 0)]
	field.Name = text[dot+1:]
	return field
}

// AppliesTo is false for a field that an event lacks. Its table then has no such column.
func (k Key) AppliesTo(event *profile.Event) bool {
	field, isField := k.Field()
	return !isField || field.IsIn(event)
}

// FieldsOf returns what a profile must keep of tracepoints' samples for some keys.
func FieldsOf(keys []Key) (fields []profile.Field) {
	for _, key := range keys {
		if field, isField := key.Field(); isField {
			fields = append(fields, field)
		} else if key == Trace {
			fields = append(fields, profile.Field{})
		}
	}
	return fields
}

func fieldDefinition(field profile.Field) *definition {
	return &definition{key: keyOfField(field), title: field.Name, needs: NeedsOutput, ofSample: ofField(field)}
}

func ofField(field profile.Field) func(*group) string {
	return func(g *group) string {
		if value, has := g.output.Value(field); has {
			return value
		}
		return noOutput
	}
}

// Vocabulary reads the names of keys, which depend on a recording's events.
type Vocabulary struct {
	Events []profile.Event
	// IsRaw gives all fields by their types, and not as the output words them.
	IsRaw bool
}

// UnknownKeyError is a name that may yet be a field in another recording.
type UnknownKeyError struct{ name, hint string }

func (e *UnknownKeyError) Error() string { return fmt.Sprintf("unknown key %q%s", e.name, e.hint) }

// Defaults are perf's: the output where every event is a tracepoint, and otherwise DefaultKeys.
func (v Vocabulary) Defaults() []Key {
	shown := slices.DeleteFunc(slices.Clone(v.Events), func(e profile.Event) bool { return e.Dummy })
	if len(shown) == 0 || slices.ContainsFunc(shown, func(e profile.Event) bool { return !e.HasOutput }) {
		return DefaultKeys
	}
	if fields := v.keysOf(profile.Field{Name: "*", IsRaw: true}); v.IsRaw && len(fields) > 0 {
		return fields
	}
	return []Key{Trace}
}

// Parse reads a key, or [EVENT.]FIELD[/raw]. EVENT is a part of an event's name, or %N for the Nth.
// The field * gives several keys.
func (v Vocabulary) Parse(name string) ([]Key, error) {
	if key, ok := keyNamed(name); ok && !v.yieldsToField(key) {
		return []Key{key}, nil
	}
	field := splitField(name)
	field.IsRaw = field.IsRaw || v.IsRaw
	if field.Name == allFields {
		field.Name = "*"
	}
	if field.Event != "" {
		var err error
		field.Event, err = v.findEvent(field.Event)
		if err != nil {
			return nil, &UnknownKeyError{name, ": " + err.Error()}
		}
	}
	keys := v.keysOf(field)
	if len(keys) == 0 {
		return nil, &UnknownKeyError{name, v.hint(field)}
	}
	return keys, nil
}

// yieldsToField lets the many tracepoints with a field named state keep perf's meaning of that key,
// where there are no waits for hotbee's own to tell apart.
func (v Vocabulary) yieldsToField(key Key) bool {
	const state = "state"
	isWaits := func(e profile.Event) bool { return e.HasWaits() }
	return key == state && slices.Contains(v.fieldNames(""), state) && !slices.ContainsFunc(v.Events, isWaits)
}

func (v Vocabulary) keysOf(field profile.Field) (keys []Key) {
	for _, name := range v.fieldNames(field.Event) {
		if name == field.Name || field.Name == "*" && !isCommon(name) {
			keys = append(keys, keyOfField(profile.Field{Event: field.Event, Name: name, IsRaw: field.IsRaw}))
		}
	}
	return keys
}

// isCommon reports whether every tracepoint has the field.
func isCommon(name string) bool { return strings.HasPrefix(name, "common_") }

// fieldNames lists those of an event, or for "" of all, each once. A name that no key could spell is left out.
func (v Vocabulary) fieldNames(event string) (names []string) {
	seen := map[string]bool{}
	for i := range v.Events {
		if event != "" && v.Events[i].Name != event {
			continue
		}
		for _, name := range v.Events[i].Fields {
			if !seen[name] && !strings.ContainsAny(name, "./") {
				names = append(names, name)
			}
			seen[name] = true
		}
	}
	return names
}

func (v Vocabulary) findEvent(part string) (string, error) {
	if digits, isNumbered := strings.CutPrefix(part, "%"); isNumbered {
		number, err := strconv.Atoi(digits)
		if err != nil || number < 1 || number > len(v.Events) {
			return "", fmt.Errorf("the recording has no event number %s", digits)
		}
		return v.Events[number-1].Name, nil
	}
	var found []string
	for i := range v.Events {
		name := v.Events[i].Name
		if name == part {
			return name, nil
		}
		if strings.Contains(name, part) && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("no event has %q in its name", part)
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("%q may be %s or %s", part, found[0], found[1])
}

func (v Vocabulary) hint(field profile.Field) string {
	fields := slices.DeleteFunc(v.fieldNames(field.Event), isCommon)
	if field.Event != "" {
		listed := cmp.Or(strings.Join(fields, ", "), "none")
		return cmp.Or(spelling.Hint(field.Name, fields), "; the fields of "+field.Event+" are "+listed)
	}
	listed := "; the keys are " + strings.Join(KeyNames(), ", ")
	if len(fields) > 0 {
		listed += ", and the fields " + strings.Join(fields, ", ")
	}
	return cmp.Or(spelling.Hint(field.Name, slices.Concat(KeyNames(), fields)), listed)
}
