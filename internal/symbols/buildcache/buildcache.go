// Package buildcache fills perf's build-ID cache, so that a recording outlives a rebuild of its binaries.
// A binary is at PATH/ID/elf in it, and .build-id/XX/REST is a link to that folder.
package buildcache

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"hotbee/internal/base/fileowner"
	"hotbee/internal/base/regularfile"
	"hotbee/internal/base/sudo"
	"hotbee/internal/format/elffile"
	"hotbee/internal/format/perfdata"
)

// Folders returns where the cache is by default, and then where else one may be.
// Under sudo it is the user's, like the recording, and perf's is root's. As for perf, /dev/null stands for none.
func Folders() (folders []string) {
	if chosen := os.Getenv("PERF_BUILDID_DIR"); chosen != "" {
		return []string{chosen}
	}
	if home := sudo.Home(); home != "" {
		folders = append(folders, filepath.Join(home, ".debug"))
	}
	if home, err := os.UserHomeDir(); err == nil {
		folders = append(folders, filepath.Join(home, ".debug"))
	}
	return folders
}

// Entry is where a build ID is filed, in a cache and under /usr/lib/debug alike. The ID has at least two bytes.
func Entry(buildID []byte) string { return fmt.Sprintf(".build-id/%x/%x", buildID[:1], buildID[1:]) }

// Filler holds binaries open during a recording, and copies them after it, where that disturbs nothing.
// One goroutine uses it at a time.
type Filler struct {
	folder  string
	offered map[string]bool // by build ID
	waiting []binary
}

type binary struct {
	file    *os.File
	path    string
	buildID []byte
}

// maxWaiting spares the recorder's descriptors.
const maxWaiting = 256

// NewFiller returns nil for the folder /dev/null.
func NewFiller(folder string) *Filler {
	if folder == os.DevNull {
		return nil
	}
	return &Filler{folder: folder, offered: map[string]bool{}}
}

// Offer takes a binary that a recording knows by a path, and that can be read at foundAt.
// One that the user behind sudo could not read stays out of their cache.
func (f *Filler) Offer(recordedPath, foundAt string, buildID []byte) {
	buildID = buildID[:min(len(buildID), perfdata.MaxBuildID)] // readers look for no more of a longer one
	if len(buildID) < 2 || f.offered[string(buildID)] || !path.IsAbs(recordedPath) || len(f.waiting) == maxWaiting {
		return
	}
	f.offered[string(buildID)] = true
	if _, err := os.Stat(filepath.Join(f.folder, Entry(buildID))); err == nil {
		return
	}
	if file, err := regularfile.OpenNamedBy(nil, "", foundAt); err == nil {
		name := path.Clean(strings.TrimSuffix(recordedPath, perfdata.DeletedSuffix))
		f.waiting = append(f.waiting, binary{file, name, buildID})
	}
}

// Fill copies the binaries that wait, up to the first failure.
func (f *Filler) Fill() error {
	defer f.Close()
	if len(f.waiting) == 0 {
		return nil
	}
	c, err := openCache(f.folder)
	if err != nil {
		return err
	}
	defer c.root.Close()
	for _, waiting := range f.waiting {
		if err := c.add(waiting); err != nil {
			return fmt.Errorf("in %s: %w", f.folder, err)
		}
	}
	return nil
}

// Close lets go of the binaries that wait.
func (f *Filler) Close() {
	for _, waiting := range f.waiting {
		_ = waiting.file.Close() // it was only read
	}
	f.waiting = nil
}

// cache is written only through its root, so that no link in it can lead a privileged writer elsewhere.
type cache struct {
	root     *os.Root
	uid, gid int
}

// folderMode keeps other users from the copies, which have the owners of the originals.
const folderMode = 0o700

func openCache(folder string) (*cache, error) {
	parent, err := os.Stat(filepath.Dir(folder))
	if err != nil {
		return nil, err
	}
	user, group, isSudo := sudo.User()
	if err := os.Mkdir(folder, folderMode); err == nil && isSudo && isOwnedBy(parent, user) {
		_ = os.Lchown(folder, user, group) // some file systems have no owners
	} else if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	info, err := root.Stat(".")
	if err == nil && isSudo && isOwnedBy(parent, user) && !isOwnedBy(info, user) {
		err = fmt.Errorf("%s is not the user's own", folder)
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	c := &cache{root: root}
	c.uid, c.gid, _ = fileowner.IDs(info)
	return c, nil
}

func isOwnedBy(info fs.FileInfo, uid int) bool {
	owner, _, _ := fileowner.IDs(info)
	return owner == uid
}

func (c *cache) add(b binary) error {
	folder := path.Join(b.path[1:], hex.EncodeToString(b.buildID))
	link := Entry(b.buildID)
	if err := errors.Join(c.makeFolders(folder), c.makeFolders(path.Dir(link))); err != nil {
		return err
	}
	partial := fmt.Sprintf("%s/partial-%d", folder, os.Getpid())
	defer func() { _ = c.root.Remove(partial) }() // it is gone, unless something failed
	if isSame, err := c.copy(b, partial); err != nil || !isSame {
		return err
	}
	if err := c.root.Rename(partial, folder+"/elf"); err != nil {
		return err
	}
	_ = c.root.Remove(link) // one that leads nowhere may be in the way
	if err := c.root.Symlink("../../"+folder, link); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	_ = c.root.Lchown(link, c.uid, c.gid)
	return nil
}

func (c *cache) makeFolders(folder string) error {
	if folder == "." {
		return nil
	}
	if err := c.makeFolders(path.Dir(folder)); err != nil {
		return err
	}
	err := c.root.Mkdir(folder, folderMode)
	if err == nil {
		_ = c.root.Lchown(folder, c.uid, c.gid)
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// copy keeps the owner and the time, by which readers judge the source files that a binary names.
// isSame is false if the binary has been overwritten since it was recorded.
func (c *cache) copy(b binary, name string) (isSame bool, err error) {
	info, err := b.file.Stat()
	if err != nil {
		return false, err
	}
	file, err := c.root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, info.Mode().Perm()&0o444|0o400)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	size, err := io.Copy(file, b.file)
	if err != nil {
		return false, err
	}
	if uid, gid, ok := fileowner.IDs(info); ok {
		_ = file.Chown(uid, gid) // only root can, and only root records other users
	}
	copied, err := elffile.New(file, size)
	isSame = err == nil && bytes.HasPrefix(copied.BuildID(), b.buildID)
	return isSame, c.root.Chtimes(name, info.ModTime(), info.ModTime())
}
