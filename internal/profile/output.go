package profile

import "slices"

// Field is something that the samples of a tracepoint or probe say.
type Field struct {
	// Event is the name of the one event that is meant, or "" for all that have the field.
	Event string
	// Name is "" for the whole of the tracepoint's output.
	Name string
	// IsRaw asks for the value by its type, and not as the output words it.
	IsRaw bool
}

// IsIn reports whether an event's samples have the field.
func (f Field) IsIn(event *Event) bool {
	if !event.HasOutput || f.Event != "" && f.Event != event.Name {
		return false
	}
	return f.Name == "" || slices.Contains(event.Fields, f.Name)
}

// OutputID is an index in Profile.Outputs, plus one. It is 0 for a sample of which no field was kept.
type OutputID uint32

// Output is what some samples of one event say, in the fields that were asked for.
type Output struct {
	Fields []Field // shared by the event's outputs
	Values []string
}

// OutputOverBudget stands for the values that there was no memory to tell apart.
const OutputOverBudget = "[other]"

// OutputsOverBudget has Count: the samples whose values are OutputOverBudget.
const OutputsOverBudget NoticeKind = "outputs_over_budget"

// OutputOf is nil for a sample of which no field was kept.
func (p *Profile) OutputOf(s *Sample) *Output {
	if s.Output == 0 {
		return nil
	}
	return &p.Outputs[s.Output-1]
}

// Value reports false for a field that the output lacks. The output may be nil.
func (o *Output) Value(field Field) (string, bool) {
	if o == nil {
		return "", false
	}
	at := slices.Index(o.Fields, field)
	if at < 0 {
		return "", false
	}
	return o.Values[at], true
}
