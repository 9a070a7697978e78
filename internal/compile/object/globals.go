package object

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"

	"hotbee/internal/base/spelling"
)

// SetGlobals applies each "name=value" of --set to every object that has the global. At least one must.
func SetGlobals(assignments []string, objects ...*Object) error {
	for _, assignment := range assignments {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return fmt.Errorf("--set takes NAME=VALUE, not %q", assignment)
		}
		found := false
		for _, o := range objects {
			if variable := o.Spec.Variables[name]; variable != nil {
				if err := set(variable, value); err != nil {
					return fmt.Errorf("--set %s: %w", assignment, err)
				}
				found = true
			}
		}
		if !found {
			return fmt.Errorf("--set %s: there is no global %q%s", assignment, name, globalsHint(name, objects))
		}
	}
	return nil
}

func globalsHint(typed string, objects []*Object) string {
	var names []string
	for _, o := range objects {
		for name := range o.Spec.Variables {
			if !strings.Contains(name, ".") { // not a function's own static
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return "; declare it as 'const volatile int " + typed + ";'"
	}
	if hint := spelling.Hint(typed, names); hint != "" {
		return hint
	}
	slices.Sort(names)
	return "; the globals are " + strings.Join(slices.Compact(names), ", ")
}

func set(variable *ebpf.VariableSpec, text string) error {
	if variable.Type == nil {
		return errors.New("the object does not say its type; build it with -g")
	}
	if variable.Constant() && !isVolatile(variable.Type.Type) {
		return errors.New("the compiler has already built its value into the code; declare it 'const volatile'")
	}
	value, err := encode(btf.UnderlyingType(variable.Type.Type), text)
	if err != nil {
		return err
	}
	variable.Value = append(value, make([]byte, max(int(variable.Size())-len(value), 0))...)
	return nil
}

func isVolatile(t btf.Type) bool {
	const deepest = 32
	for range deepest {
		switch wrapper := t.(type) {
		case *btf.Volatile:
			return true
		case *btf.Const:
			t = wrapper.Type
		case *btf.Typedef:
			t = wrapper.Type
		case *btf.Array:
			t = wrapper.Type
		}
	}
	return false
}

// encode reads a number, true or false, an enum's name, text for an array of char, or a list for other arrays.
func encode(t btf.Type, text string) ([]byte, error) {
	switch t := t.(type) {
	case *btf.Int:
		if t.Encoding != btf.Bool {
			return encodeInteger(text, t.Size, t.Encoding == btf.Signed)
		}
		if on, err := strconv.ParseBool(text); err != nil {
			return nil, errors.New("it takes true or false")
		} else if on {
			return []byte{1}, nil
		}
		return []byte{0}, nil
	case *btf.Enum:
		var names []string
		for _, value := range t.Values {
			names = append(names, value.Name)
			if value.Name == text {
				return binary.LittleEndian.AppendUint64(nil, value.Value)[:min(t.Size, 8)], nil
			}
		}
		if number, err := encodeInteger(text, t.Size, t.Signed); err == nil {
			return number, nil
		}
		return nil, fmt.Errorf("it takes a number or one of %s", strings.Join(names, ", "))
	case *btf.Array:
		return encodeArray(t, text)
	}
	return nil, errors.New("only numbers, bools, enums and arrays of those can be set")
}

func encodeInteger(text string, size uint32, signed bool) ([]byte, error) {
	if size == 0 || size > 8 {
		return nil, fmt.Errorf("a number of %d bytes cannot be set", size)
	}
	bits := 8 * int(size)
	n, err := strconv.ParseUint(text, 0, bits)
	if signed {
		var value int64
		value, err = strconv.ParseInt(text, 0, bits)
		if err != nil {
			return nil, fmt.Errorf("it takes a whole number from %d to %d", int64(-1)<<(bits-1), uint64(1)<<(bits-1)-1)
		}
		n = uint64(value)
	} else if err != nil {
		return nil, fmt.Errorf("it takes a whole number from 0 to %d", uint64(1)<<bits-1)
	}
	return binary.LittleEndian.AppendUint64(nil, n)[:size], nil
}

func encodeArray(array *btf.Array, text string) ([]byte, error) {
	element := btf.UnderlyingType(array.Type)
	if element.TypeName() == "char" {
		if len(text) >= int(array.Nelems) {
			return nil, fmt.Errorf("it holds at most %d characters", max(array.Nelems, 1)-1)
		}
		return []byte(text), nil
	}
	items := strings.Split(text, ",")
	if _, nested := element.(*btf.Array); nested {
		return nil, errors.New("an array of arrays cannot be set")
	} else if len(items) > int(array.Nelems) {
		return nil, fmt.Errorf("it holds at most %d values", array.Nelems)
	}
	var encoded []byte
	for _, item := range items {
		value, err := encode(element, strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		encoded = append(encoded, value...)
	}
	return encoded, nil
}
