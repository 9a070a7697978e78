// Package jsonview renders results as JSON. Its field names are an interface: add, never rename.
package jsonview

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"unicode"
)

// Write prints one indented JSON document.
func Write[T any](w io.Writer, document T) error {
	text, err := encode(document, "  ")
	if err != nil {
		return err
	}
	_, err = w.Write(escapeControls(text))
	return err
}

// encode leaves < and > as they are, since C++ names are full of them. The text ends in a newline.
func encode[T any](document T, indent string) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(document)
	return out.Bytes(), err
}

// AppendLine appends a document as one line, for results that are streamed.
func AppendLine[T any](out []byte, document T) ([]byte, error) {
	line, err := encode(document, "")
	if err != nil {
		return out, err
	}
	return append(out, escapeControls(line)...), nil
}

// escapeControls covers what JSON allows in strings but a terminal would act on.
func escapeControls(document []byte) []byte {
	if !bytes.ContainsFunc(document, actsOnTerminal) {
		return document
	}
	escaped := make([]byte, 0, len(document))
	for _, r := range string(document) {
		if actsOnTerminal(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, string(r)...)
		}
	}
	return escaped
}

func actsOnTerminal(r rune) bool {
	return r >= 0x7f && unicode.In(r, unicode.Cc, unicode.Bidi_Control)
}

// Address is a number that JSON shows as a hex string.
type Address uint64

// MarshalText prints 0x and the digits.
func (a Address) MarshalText() ([]byte, error) {
	return strconv.AppendUint([]byte("0x"), uint64(a), 16), nil
}

// Known returns nil, which JSON shows as null, for the zero value that stands for "unknown".
func Known[T comparable](value T) *T {
	var unknown T
	if value == unknown {
		return nil
	}
	return &value
}

// List makes an empty list print as [] and not as null.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// mapList converts each item. The result is never nil.
func mapList[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
