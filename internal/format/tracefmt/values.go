package tracefmt

import (
	"bytes"
	"strings"
)

// RawPrinter prints the field by its type alone.
func (f *Field) RawPrinter() Printer {
	return func(dst, record []byte, _ Symbolizer) []byte { return f.AppendValue(dst, record) }
}

// PrinterOf prints a field as the tracepoint's output does after "NAME=", so that a state or flags come by their names.
// Where the output has no such word, the field goes by its type.
func (f *Format) PrinterOf(field *Field) Printer {
	if field.IsText() || f.PrintError() != nil {
		return field.RawPrinter()
	}
	word := f.wordAfter(field.Name + "=")
	if len(word) == 0 {
		return field.RawPrinter()
	}
	return func(dst, record []byte, symbols Symbolizer) []byte {
		if !f.holdsAllFields(record) {
			return field.AppendValue(dst, record)
		}
		start := len(dst)
		for _, part := range word {
			dst = part.append(dst, record, symbols)
		}
		// Padding and a list's comma are no part of the value.
		return append(dst[:start], bytes.Trim(dst[start:], " ,")...)
	}
}

// wordAfter returns the pieces from a label to the next space of the print format.
// It goes by the format and not by a sample's text, in which a string could pass for a label.
func (f *Format) wordAfter(label string) []piece {
	for i, part := range f.pieces {
		_, rest, found := strings.Cut(" "+part.literal, " "+label)
		if found {
			return firstWord(append([]piece{{literal: rest}}, f.pieces[i+1:]...))
		}
	}
	return nil
}

// firstWord is nil if the word is the same in every sample.
func firstWord(pieces []piece) []piece {
	var word []piece
	varies := false
	for _, part := range pieces {
		end := strings.IndexAny(part.literal, " \t\n")
		if end >= 0 {
			word = append(word, piece{literal: part.literal[:end]})
			break
		}
		word = append(word, part)
		varies = varies || part.conversion != nil
	}
	if !varies {
		return nil
	}
	return word
}
