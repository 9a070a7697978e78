// Package artifact builds what tests run, for this machine or for a guest: the
// hotbee binary, the workloads and BPF objects.
package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Root returns the top of the source tree that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	// A go.mod would not do as the mark: nested modules have their own.
	for {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "hotbee")); err == nil {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("the working directory is outside hotbee's source tree")
		}
		dir = parent
	}
}

// Cached returns a folder that fill has filled, now or in an earlier process.
// The name must change whenever the contents would.
func Cached(name string, fill func(dir string) error) (string, error) {
	dir, unlock, err := lockEntry(name)
	if err != nil {
		return "", err
	}
	defer unlock()
	complete := filepath.Join(dir, ".complete")
	if _, err := os.Stat(complete); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(complete, nil, 0o644)
}

// lockEntry keeps other processes away from one entry of the cache. The cache
// is in the temporary folder since unprivileged tests cannot enter root's home.
func lockEntry(name string) (path string, unlock func(), err error) {
	cache := filepath.Join(os.TempDir(), fmt.Sprintf("hotbee-test-%d", os.Getuid()))
	if err := makeOwnDir(cache); err != nil {
		return "", nil, err
	}
	path = filepath.Join(cache, name)
	unlock, err = lock(path + ".lock")
	return path, unlock, err
}

// Digest returns a short name for a list of strings.
func Digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:6])
}

// digestTree returns a short name for the contents of a folder.
func digestTree(tree fs.FS) (string, error) {
	var parts []string
	err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, path)
		parts = append(parts, path, string(data))
		return err
	})
	return Digest(parts...), err
}

// Run runs a build tool in dir, with env added to the environment, and returns
// its standard output. An error carries what the tool said.
func Run(dir string, env []string, tool string, args ...string) (string, error) {
	cmd := exec.Command(tool, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, stderr.String())
	}
	return string(stdout), nil
}
