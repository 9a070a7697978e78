package clang

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"time"

	"hotbee/internal/base/fileowner"
)

// cacheVersion must change with the entries' layout or the generated header.
const cacheVersion = "1"

// unusedLimit is how long an entry outlives its last use.
const unusedLimit = 30 * 24 * time.Hour

// cache is a folder that only this user can write to, since what it holds gets loaded into the kernel.
type cache struct {
	folder    string
	temporary bool
}

// entry is a result, with the digest of each file it depends on, or "" for one that must be absent.
type entry struct {
	Inputs   map[string]string
	Object   []byte
	Warnings string
}

// openCache passes over a home that belongs to someone else, as under 'sudo -E'.
// With no home at all, nothing outlasts this compilation.
func openCache() (*cache, error) {
	if base, err := os.UserCacheDir(); err == nil && makePrivate(filepath.Join(base, "hotbee")) {
		return &cache{folder: filepath.Join(base, "hotbee")}, nil
	}
	if self, err := user.Current(); err == nil && filepath.IsAbs(self.HomeDir) {
		if folder := filepath.Join(self.HomeDir, ".cache", "hotbee"); makePrivate(folder) {
			return &cache{folder: folder}, nil
		}
	}
	folder, err := os.MkdirTemp("", "hotbee-")
	if err != nil {
		return nil, fmt.Errorf("there is no folder to compile in; set XDG_CACHE_HOME or TMPDIR: %w", err)
	}
	return &cache{folder: folder, temporary: true}, nil
}

func makePrivate(folder string) bool {
	// Create nothing inside another user's folder.
	nearest := filepath.Dir(folder)
	info, err := os.Stat(nearest)
	for errors.Is(err, fs.ErrNotExist) && nearest != filepath.Dir(nearest) {
		nearest = filepath.Dir(nearest)
		info, err = os.Stat(nearest)
	}
	if err != nil || !fileowner.IsOwn(info) && info.Mode()&fs.ModeSticky == 0 || os.MkdirAll(folder, 0o700) != nil {
		return false
	}
	info, err = os.Lstat(folder)
	return err == nil && info.IsDir() && fileowner.IsOwn(info) && fileowner.IsClosedToOthers(info)
}

func (c *cache) close() {
	if c.temporary {
		_ = os.RemoveAll(c.folder)
	}
}

func digest(parts ...[]byte) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func digestOfFile(path string) string {
	data, err := ReadFile(path)
	if err != nil {
		return ""
	}
	return digest(data)
}

// touch marks a file as used, and reports whether it exists.
func (c *cache) touch(path string) bool { return os.Chtimes(path, time.Time{}, time.Now()) == nil }

// load returns nil unless there is a result whose inputs are all unchanged.
func (c *cache) load(key string) *Result {
	path := filepath.Join(c.folder, "object-"+key)
	var stored entry
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &stored) != nil || len(stored.Inputs) == 0 {
		return nil
	}
	for input, expected := range stored.Inputs {
		if digestOfFile(input) != expected {
			return nil
		}
	}
	c.touch(path)
	inputs := slices.Sorted(maps.Keys(stored.Inputs))
	return &Result{Object: stored.Object, Warnings: stored.Warnings, Cached: true, Inputs: inputs}
}

// save is silent about failure, which only costs time.
func (c *cache) save(key string, result *Result, started time.Time) {
	stored := entry{Inputs: map[string]string{}, Object: result.Object, Warnings: result.Warnings}
	for _, input := range result.Inputs {
		stored.Inputs[input] = digestOfFile(input)
		if info, err := os.Stat(input); err == nil && info.ModTime().After(started) && !info.ModTime().After(time.Now()) {
			return // it was saved while clang ran, which may have read either version
		}
	}
	if data, err := json.Marshal(stored); err == nil {
		_ = writeWhole(filepath.Join(c.folder, "object-"+key), data)
	}
	entries, _ := os.ReadDir(c.folder)
	for _, old := range entries {
		ours, _ := filepath.Match("*-*", old.Name())
		if info, err := old.Info(); ours && err == nil && time.Since(info.ModTime()) > unusedLimit {
			_ = os.RemoveAll(filepath.Join(c.folder, old.Name()))
		}
	}
}

// writeWhole lets no other process see a part of the file.
func writeWhole(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	err = errors.Join(err, file.Close())
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
