package bpfinfo

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
)

// Hold calls use with a descriptor of an object, which stays alive until use returns.
func (k Kind) Hold(id uint32, use func(fd int)) error {
	fd, err := k.Open(id)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	use(fd)
	return nil
}

// VisitAll is Visit for every object of the kind, up to the first failure.
func (k Kind) VisitAll(visit func(fd int) error) error {
	for id, err := range k.IDs(0) {
		if err != nil {
			return host.Explain(err, host.ReadBPF)
		}
		if err := k.Visit(id, visit); err != nil {
			return err
		}
	}
	return nil
}

// Visit calls visit while an object is open. It is no failure that the object, or one that visit seeks, has gone.
func (k Kind) Visit(id uint32, visit func(fd int) error) error {
	var visitErr error
	openErr := k.Hold(id, func(fd int) { visitErr = visit(fd) })
	err := cmp.Or(openErr, visitErr)
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return host.Explain(err, host.ReadBPF)
}
