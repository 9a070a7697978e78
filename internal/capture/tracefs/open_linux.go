package tracefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
)

const mountPoint = "/sys/kernel/tracing"

// ErrAbsent means that the kernel was built without tracing.
var ErrAbsent = errors.New("this kernel has no tracepoints: it was built without tracefs (CONFIG_FTRACE)")

// Open uses the system's mount of tracefs, or else a private one that no other process
// can see and that ends with this one.
func Open() (*FS, error) {
	root, err := os.OpenRoot(mountPoint)
	if err == nil {
		_, err = root.Stat("events")
		if err != nil {
			_ = root.Close()
		}
	}
	if err != nil {
		root, err = mountDetached()
	}
	if errors.Is(err, unix.ENOSYS) {
		root, err = mountInOwnNamespace()
	}
	switch {
	case errors.Is(err, unix.ENODEV):
		return nil, ErrAbsent
	case errors.Is(err, fs.ErrPermission):
		return nil, host.Explain(err, host.ReadTracefs)
	case err != nil:
		return nil, fmt.Errorf("cannot mount tracefs: %w", err)
	}
	return &FS{files: root.FS(), root: root}, nil
}

// mountDetached makes a mount that is attached nowhere (Linux 5.2).
func mountDetached() (*os.Root, error) {
	context, err := unix.Fsopen("tracefs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(context) }()
	if err := unix.FsconfigCreate(context); err != nil {
		return nil, err
	}
	mount, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(mount) }()
	return os.OpenRoot("/proc/self/fd/" + strconv.Itoa(mount))
}

// mountInOwnNamespace serves older kernels, from a thread that ends afterwards.
// The open folder outlives the namespace.
func mountInOwnNamespace() (root *os.Root, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// Go never ends the main thread, and /proc/self shows its namespace. Hold it and use another.
			defer runtime.UnlockOSThread()
			root, err = mountInOwnNamespace()
			return
		}
		root, err = mountForThisThread()
	}()
	<-done
	return root, err
}

// mountForThisThread spoils the calling thread for any other use.
func mountForThisThread() (*os.Root, error) {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return nil, err
	}
	// Shared mounts would pass the new one on to the host's namespace.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, err
	}
	// EBUSY says that the namespace came with tracefs in that place.
	if err := unix.Mount("tracefs", mountPoint, "tracefs", 0, ""); err != nil && !errors.Is(err, unix.EBUSY) {
		return nil, err
	}
	return os.OpenRoot(mountPoint)
}
