package bpfinfo

import (
	"errors"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
)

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
	fd, err := k.Open(id)
	if err == nil {
		defer unix.Close(fd)
		err = visit(fd)
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return host.Explain(err, host.ReadBPF)
}
