// Package watcher takes a descriptor for every BPF program the moment it is loaded, so that
// its code can still be copied after its loader has closed it.
//
// The kernel announces a program before the loader gets its own descriptor. A real-time
// thread on each CPU is woken by that record, preempts the loader, opens the program by ID
// and leaves the descriptor in a socket's queue. Those threads must never enter the Go
// scheduler, so they live in a child process: this executable again, under a name that
// makes this package's init take over. The child ends when the socket closes.
package watcher

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// The first byte of a message from the child.
const (
	messageProgram  = 'P' // carries a descriptor
	messageRealTime = 'R' // ready
	messageOrdinary = 'O' // ready, but without real-time priority
	messageFailed   = 'F' // the cause follows
)

// queueBytes lets some 10,000 descriptors wait, where this user may exceed net.core.wmem_max.
const queueBytes = 4 << 20

// ErrEnded reports that the child is gone.
var ErrEnded = errors.New("the watcher process ended")

// Watcher is the recorder's end of the child.
type Watcher struct {
	// RealTime is false where the child was refused its priority or its CPUs, and so may come too late.
	RealTime bool

	socket  int
	child   *exec.Cmd
	early   []int
	payload [256]byte
	control []byte
}

// Start returns once loads on these CPUs are being watched. It needs CAP_SYS_ADMIN and Linux 5.1.
func Start(cpus []int) (*Watcher, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if unix.SetsockoptInt(pair[1], unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, queueBytes) != nil {
		_ = unix.SetsockoptInt(pair[1], unix.SOL_SOCKET, unix.SO_SNDBUF, queueBytes)
	}
	theirs := os.NewFile(uintptr(pair[1]), "watcher")
	w := &Watcher{socket: pair[0], control: make([]byte, unix.CmsgSpace(4)), child: childCommand(cpus, theirs)}
	err = w.child.Start()
	theirs.Close()
	if err == nil {
		err = w.awaitReady()
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func childCommand(cpus []int, socket *os.File) *exec.Cmd {
	args := []string{childName}
	for _, cpu := range cpus {
		args = append(args, strconv.Itoa(cpu))
	}
	return &exec.Cmd{
		Path:       "/proc/self/exe",
		Args:       args,
		Dir:        "/",
		ExtraFiles: []*os.File{socket},
		// Each thread keeps a P for ever, and nothing may ask it to stop.
		Env: []string{"GOGC=off", "GODEBUG=asyncpreemptoff=1", "GOMAXPROCS=" + strconv.Itoa(len(cpus)+2)},
		// A group of its own keeps Ctrl-C away from it.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
}

func (w *Watcher) awaitReady() error {
	for {
		message, fd, err := w.receive(0)
		switch {
		case err != nil:
			return err
		case message[0] == messageFailed:
			return errors.New(string(message[1:]))
		case message[0] != messageProgram:
			w.RealTime = message[0] == messageRealTime
			return nil
		case fd >= 0:
			w.early = append(w.early, fd)
		}
	}
}

// receive gives the descriptor -1 if the message has none, or this process has no room for it.
func (w *Watcher) receive(flags int) (message []byte, fd int, err error) {
	n, controlLen, _, _, err := unix.Recvmsg(w.socket, w.payload[:], w.control, flags|unix.MSG_CMSG_CLOEXEC)
	switch {
	case errors.Is(err, unix.EINTR):
		return w.receive(flags)
	case err != nil:
		return nil, -1, fmt.Errorf("read from the watcher process: %w", err)
	case n == 0:
		return nil, -1, ErrEnded
	case controlLen < unix.CmsgLen(4):
		return w.payload[:n], -1, nil
	}
	return w.payload[:n], int(binary.NativeEndian.Uint32(w.control[unix.CmsgLen(0):])), nil
}

// FD becomes readable when programs are waiting.
func (w *Watcher) FD() int { return w.socket }

// Take calls use with the descriptor of a newly loaded program, and then lets the program go.
// It reports false if none waits.
func (w *Watcher) Take(use func(fd int)) (bool, error) {
	fd, err := w.next()
	if fd < 0 {
		return false, err
	}
	defer unix.Close(fd)
	use(fd)
	return true, nil
}

// next gives -1 if no program waits.
func (w *Watcher) next() (int, error) {
	if len(w.early) > 0 {
		fd := w.early[0]
		w.early = w.early[1:]
		return fd, nil
	}
	for {
		_, fd, err := w.receive(unix.MSG_DONTWAIT)
		if errors.Is(err, unix.EAGAIN) {
			return -1, nil
		}
		if err != nil || fd >= 0 {
			return fd, err
		}
	}
}

// Close ends the child and releases the programs that still wait.
func (w *Watcher) Close() {
	for _, fd := range append(w.early, w.socket) {
		unix.Close(fd)
	}
	if w.child.Process != nil {
		_ = w.child.Process.Kill()
		_ = w.child.Wait()
	}
}
