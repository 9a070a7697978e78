package annex

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"sync"

	"hotbee/internal/format/wire"
)

// A payload is a run of numbered fields in Protocol Buffers' wire format, so that a
// reader skips the fields it does not know. Numbers and booleans are varints (signed
// ones zigzag, floats their IEEE bits); strings, bytes, structs and lists of numbers
// have a length first; any other list repeats its field. Zero values are left out.
const (
	wireVarint = 0
	wireBytes  = 2
)

var errFieldType = errors.New("a field has the wrong type or is out of range")

var fieldNumbers sync.Map // reflect.Type to []uint64, by field index

// numbersOf panics on a struct without its numbers: that is a mistake in the source, never in a file.
func numbersOf(t reflect.Type) []uint64 {
	cached, _ := fieldNumbers.Load(t)
	if numbers, ok := cached.([]uint64); ok {
		return numbers
	}
	numbers := make([]uint64, t.NumField())
	for i := range numbers {
		number, err := strconv.ParseUint(t.Field(i).Tag.Get("annex"), 10, 16)
		if err != nil {
			panic(fmt.Sprintf("%v.%s has no annex number", t, t.Field(i).Name))
		}
		numbers[i] = number
	}
	fieldNumbers.Store(t, numbers)
	return numbers
}

func marshal(annex Annex) []byte { return appendStruct(nil, reflect.ValueOf(annex).Elem()) }

func appendStruct(b []byte, v reflect.Value) []byte {
	for i, number := range numbersOf(v.Type()) {
		if field := v.Field(i); !field.IsZero() {
			b = appendField(b, number, field)
		}
	}
	return b
}

func appendField(b []byte, number uint64, v reflect.Value) []byte {
	var content []byte
	switch {
	case isNumber(v.Type()):
		return binary.AppendUvarint(binary.AppendUvarint(b, number<<3|wireVarint), numberOf(v))
	case v.Kind() == reflect.String:
		content = []byte(v.String())
	case v.Kind() == reflect.Struct:
		content = appendStruct(nil, v)
	case v.Type().Elem().Kind() == reflect.Uint8:
		content = v.Bytes()
	case isNumber(v.Type().Elem()):
		for i := range v.Len() {
			content = binary.AppendUvarint(content, numberOf(v.Index(i)))
		}
	default:
		for i := range v.Len() {
			b = appendField(b, number, v.Index(i))
		}
		return b
	}
	b = binary.AppendUvarint(binary.AppendUvarint(b, number<<3|wireBytes), uint64(len(content)))
	return append(b, content...)
}

func isNumber(t reflect.Type) bool { return reflect.Bool <= t.Kind() && t.Kind() <= reflect.Float64 }

func numberOf(v reflect.Value) uint64 {
	switch {
	case v.CanUint():
		return v.Uint()
	case v.CanInt():
		return uint64(v.Int()<<1 ^ v.Int()>>63)
	case v.CanFloat():
		return math.Float64bits(v.Float())
	case v.Bool():
		return 1
	}
	return 0
}

func setNumber(v reflect.Value, n uint64) error {
	switch signed := int64(n>>1) ^ -int64(n&1); {
	case v.CanUint() && !v.OverflowUint(n):
		v.SetUint(n)
	case v.CanInt() && !v.OverflowInt(signed):
		v.SetInt(signed)
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(n))
	case v.Kind() == reflect.Bool:
		v.SetBool(n != 0)
	default:
		return errFieldType
	}
	return nil
}

// parser bounds what a payload may make us allocate: two bytes can stand for a whole list entry.
type parser struct{ budget int }

func unmarshal(payload []byte, into Annex) error {
	p := parser{budget: min(32*len(payload), 2*MaxSize) + 4096}
	return p.parseStruct(payload, reflect.ValueOf(into).Elem())
}

func (p *parser) parseStruct(data []byte, v reflect.Value) error {
	numbers := numbersOf(v.Type())
	for r := wire.NewReader(data, false); r.Len() > 0; {
		key, n := r.Uvarint(), r.Uvarint()
		var content []byte
		if key&7 == wireBytes {
			content = r.Bytes(n)
		} else if key&7 != wireVarint {
			return errFieldType
		}
		err := r.Err()
		for i, number := range numbers {
			switch {
			case err != nil || number != key>>3:
			case key&7 == wireVarint:
				err = setNumber(v.Field(i), n)
			default:
				err = p.parseContent(content, v.Field(i))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) parseContent(content []byte, v reflect.Value) error {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(string(content))
	case v.Kind() == reflect.Struct:
		return p.parseStruct(content, v)
	case v.Kind() != reflect.Slice:
		return errFieldType
	case v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes(content)
	case isNumber(v.Type().Elem()):
		for r := wire.NewReader(content, false); r.Len() > 0; {
			entry, err := p.extend(v)
			if err == nil {
				err = errors.Join(setNumber(entry, r.Uvarint()), r.Err())
			}
			if err != nil {
				return err
			}
		}
	default:
		entry, err := p.extend(v)
		if err != nil {
			return err
		}
		return p.parseContent(content, entry)
	}
	return nil
}

func (p *parser) extend(list reflect.Value) (reflect.Value, error) {
	p.budget -= int(list.Type().Elem().Size())
	if p.budget < 0 {
		return reflect.Value{}, errors.New("a list is implausibly long")
	}
	list.Grow(1)
	list.SetLen(list.Len() + 1)
	return list.Index(list.Len() - 1), nil
}
