package bpfinfo

import (
	"golang.org/x/sys/unix"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
)

// Handle keeps a program alive, and its statistics readable, after its owner has let go.
type Handle struct{ fd int }

// OpenProgram holds the program that has an ID.
func OpenProgram(id uint32) (*Handle, error) {
	fd, err := Programs.Open(id)
	if err != nil {
		return nil, err
	}
	return &Handle{fd}, nil
}

// Duplicate holds the program of a descriptor that stays the caller's.
func Duplicate(fd int) (*Handle, error) {
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return &Handle{own}, nil
}

// Info describes the program without its arrays.
func (h *Handle) Info() (bpfprog.Info, error) { return Info(h.fd) }

// Program copies the program whole.
func (h *Handle) Program() (*annex.Program, error) { return Program(h.fd) }

// Close may be called twice.
func (h *Handle) Close() {
	if h.fd >= 0 {
		unix.Close(h.fd)
		h.fd = -1
	}
}
