package btfvalue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/base/spelling"
)

// FieldError says which part of a value does not fit its type.
type FieldError struct {
	// Path leads from the value to the part, as in ".ports[2]". It is "" for the value as a whole.
	Path    string
	Problem string
}

func (e *FieldError) Error() string {
	if e.Path == "" {
		return e.Problem
	}
	return strings.TrimPrefix(e.Path, ".") + ": " + e.Problem
}

// within puts a step in front of an error's path.
func within(step string, err error) error {
	if field, ok := errors.AsType[*FieldError](err); ok {
		return &FieldError{step + field.Path, field.Problem}
	}
	return err
}

// Encode is the inverse of AppendJSON. Fields and elements that are left out are zero, and so is padding.
// A number may also be a string such as "0x1f" or "htons(80)". Plain bytes are accepted for any type, and an IP or MAC
// address for any of its size. Errors are *FieldError.
func (t *Type) Encode(text []byte) ([]byte, error) {
	e := newEncoder(t.size)
	if err := e.whole(t, text); err != nil {
		return nil, err
	}
	return e.data, nil
}

func (e *encoder) whole(t *Type, text []byte) error {
	if !json.Valid(text) {
		return &FieldError{Problem: excerpt(text) + " is not JSON"}
	}
	text = bytes.TrimSpace(text)
	data, areBytes := plainBytes(text)
	if t.root == nil && text[0] == '"' {
		data = networkBytes(string(text[1 : len(text)-1]))
		areBytes = data != nil
	}
	switch {
	case areBytes && len(data) == t.size:
		e.data = data
		return nil
	case t.root == nil:
		problem := fmt.Sprintf(`without a BTF type it must be %d bytes as in ["0x01","0x02"], not %s`, t.size, excerpt(text))
		return &FieldError{Problem: problem}
	}
	return e.value(t.root, 0, text)
}

func plainBytes(text []byte) ([]byte, bool) {
	var items []string
	if text[0] != '[' || json.Unmarshal(text, &items) != nil {
		return nil, false
	}
	data := make([]byte, len(items))
	for i, item := range items {
		digits, isHex := strings.CutPrefix(item, "0x")
		b, err := strconv.ParseUint(digits, 16, 8)
		if !isHex || err != nil {
			return nil, false
		}
		data[i] = byte(b)
	}
	return data, true
}

func excerpt(text []byte) string {
	const most = 40
	short := strings.Join(strings.Fields(string(text[:min(len(text), 4*most)])), " ")
	if len(short) > most {
		return strings.ToValidUTF8(short[:most], "") + "..."
	}
	return short
}

type encoder struct {
	data []byte
	// written marks the bits that a field has set, so that the members of a union cannot undo each other unseen.
	written []byte
	// counters has the ranges that were found, which only an entry of a map may have.
	takesRanges bool
	counters    []counter
}

func newEncoder(size int) *encoder {
	return &encoder{data: make([]byte, size), written: make([]byte, size)}
}

func mismatch(n *node, wanted string, text []byte) error {
	return &FieldError{Problem: fmt.Sprintf("%s needs %s, not %s", strings.TrimSpace(n.name), wanted, excerpt(text))}
}

func (e *encoder) value(n *node, offset int, text []byte) error {
	var spelled string
	if text[0] == '"' && n.kind != kindString && json.Unmarshal(text, &spelled) == nil {
		if first, last, ok := strings.Cut(spelled, ".."); ok && e.takesRanges && n.kind != kindFloat {
			return e.span(n, offset, first, last)
		}
		if ok, err := e.address(n, offset, spelled); ok {
			return err
		}
	}
	switch {
	case n.kind == kindStruct:
		return e.members(n, offset, text)
	case n.kind == kindString && text[0] == '"':
		return e.text(n, offset, text)
	case n.kind == kindString || n.kind == kindArray:
		return e.elements(n, offset, text)
	}
	value, err := n.parse(text)
	if err != nil {
		return err
	}
	for bit := range n.bits {
		if err := e.set(offset+bit, 1, byte(value.Bit(bit))); err != nil {
			return err
		}
	}
	return nil
}

// set writes the bits of a mask at an offset in bits. They lie within one byte.
func (e *encoder) set(offset int, mask, value byte) error {
	at := offset / 8
	mask, value = mask<<(offset%8), value<<(offset%8)
	if (e.data[at]^value)&mask&e.written[at] != 0 {
		return &FieldError{Problem: "it disagrees with another member of its union; give only one"}
	}
	e.data[at] |= value
	e.written[at] |= mask
	return nil
}

func (e *encoder) members(n *node, offset int, text []byte) error {
	var fields map[string]json.RawMessage
	if text[0] != '{' || json.Unmarshal(text, &fields) != nil {
		return mismatch(n, "an object", text)
	}
	if err := liftAnonymous(text, fields); err != nil {
		return err
	}
	var names []string
	for _, m := range n.members {
		names = append(names, m.name)
		if field, ok := fields[m.name]; ok {
			if err := e.value(m.node, offset+m.offset, field); err != nil {
				return within("."+m.name, err)
			}
			delete(fields, m.name)
		}
	}
	if len(fields) > 0 {
		stray := slices.Min(slices.Collect(maps.Keys(fields)))
		hint := spelling.Hint(stray, names)
		return &FieldError{Problem: fmt.Sprintf("%s has no field %q%s", strings.TrimSpace(n.name), stray, hint)}
	}
	return nil
}

func (e *encoder) elements(n *node, offset int, text []byte) error {
	var items []json.RawMessage
	if text[0] != '[' || json.Unmarshal(text, &items) != nil {
		return mismatch(n, "a list", text)
	}
	if len(items) > n.count {
		return &FieldError{Problem: fmt.Sprintf("%d elements do not fit in %d", len(items), n.count)}
	}
	for i, item := range items {
		if err := e.value(n.element, offset+i*n.element.bits, item); err != nil {
			return within(fmt.Sprintf("[%d]", i), err)
		}
	}
	return nil
}

func (e *encoder) text(n *node, offset int, quoted []byte) error {
	var text string
	if err := json.Unmarshal(quoted, &text); err != nil || len(text) > n.count {
		return &FieldError{Problem: fmt.Sprintf("the %d bytes of %s do not fit in %d", len(text), excerpt(quoted), n.count)}
	}
	return e.setBytes(offset, append([]byte(text), make([]byte, n.count-len(text))...))
}

// parse returns a scalar's bits. A negative number gives them in two's complement.
func (n *node) parse(text []byte) (*big.Int, error) {
	const longestNumber = 200
	spelled, quoted := string(text), text[0] == '"'
	if quoted && json.Unmarshal(text, &spelled) != nil {
		return nil, mismatch(n, "a number", text)
	}
	var names []string
	for _, e := range n.enum {
		names = append(names, e.Name)
		if quoted && e.Name == spelled {
			if n.kind == kindSigned {
				return n.check(big.NewInt(int64(e.Value)), text, false)
			}
			return n.check(new(big.Int).SetUint64(e.Value), text, false)
		}
	}
	if n.kind == kindFloat && !quoted {
		return n.parseFloat(text)
	}
	if truth := slices.Index([]string{"false", "true"}, spelled); truth >= 0 && !quoted {
		return n.check(big.NewInt(int64(truth)), text, false)
	}
	digits, isHex := strings.CutPrefix(spelled, "0x")
	base := 10
	if isHex {
		base = 16
	}
	if len(digits) <= longestNumber && (isHex || n.kind != kindFloat) {
		if value, ok := new(big.Int).SetString(digits, base); ok {
			return n.check(value, text, isHex)
		}
	}
	if quoted && len(names) > 0 {
		hint := spelling.Hint(spelled, names)
		problem := fmt.Sprintf("%s has no value %s%s", strings.TrimSpace(n.name), excerpt(text), hint)
		return nil, &FieldError{Problem: problem}
	}
	return nil, mismatch(n, "a whole number", text)
}

// check refuses a number out of range. In hex, a number gives bits, and so may fill the sign bit.
func (n *node) check(value *big.Int, text []byte, isHex bool) (*big.Int, error) {
	low, high := new(big.Int), new(big.Int).Lsh(big.NewInt(1), uint(n.bits))
	if n.kind == kindSigned && !isHex {
		low.Neg(high.Rsh(high, 1))
	}
	high.Sub(high, big.NewInt(1))
	if value.Cmp(low) < 0 || value.Cmp(high) > 0 {
		typeName := strings.TrimSpace(n.name)
		problem := fmt.Sprintf("%s does not fit in %d bits of %s (%v to %v)", excerpt(text), n.bits, typeName, low, high)
		return nil, &FieldError{Problem: problem}
	}
	return value, nil
}

func (n *node) parseFloat(text []byte) (*big.Int, error) {
	value, err := strconv.ParseFloat(string(text), n.bits)
	switch {
	case err != nil:
		return nil, mismatch(n, "a number within its range", text)
	case n.bits == 32:
		return big.NewInt(int64(math.Float32bits(float32(value)))), nil
	}
	return new(big.Int).SetUint64(math.Float64bits(value)), nil
}
