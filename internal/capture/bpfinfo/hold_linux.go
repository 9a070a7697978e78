package bpfinfo

import "golang.org/x/sys/unix"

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
