package scan

import (
	"hotbee/internal/format/annex"
	"hotbee/internal/replay/records"
)

// AnnexPointer is a pointer to an annex of type T.
type AnnexPointer[T any] interface {
	*T
	annex.Annex
}

// Annexes decodes the annexes of a kind that the pass itself has no use for, in the order of the file.
func Annexes[T any, P AnnexPointer[T]](r *Result) ([]*T, error) {
	var all []*T
	for _, encoded := range r.annexes {
		value := P(new(T))
		if value.Kind() != encoded.Kind {
			continue
		}
		if err := encoded.Decode(value); err != nil {
			return nil, records.CannotRead(r.file.Name, err)
		}
		all = append(all, value)
	}
	return all, nil
}
