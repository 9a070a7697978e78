// Package revision copies a source file and its headers, as a git revision has them, to a temporary folder.
// It only reads the repository, and runs none of its hooks or filters.
package revision

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Copy has the layout of the repository, and the files that one source may include.
type Copy struct {
	// Folder stands for the top of the work tree.
	Folder string
	// Source is the copy of the source file.
	Source string

	top  string
	root *os.Root
	// waiting has the files that are not copied yet, by their base names.
	waiting map[string][]blob
}

// New copies source, and whatever it or the compiler's flags may include. The caller closes the copy.
func New(revision, source string, flags []string) (*Copy, error) {
	output, err := git(filepath.Dir(source), "", "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, err
	}
	c := &Copy{top: strings.TrimSuffix(string(output), "\n"), waiting: map[string][]blob{}}
	blobs, err := listBlobs(c.top, revision)
	if err != nil {
		return nil, err
	}
	name, _ := c.inRepository(source)
	if !slices.ContainsFunc(blobs, func(b blob) bool { return b.path == name }) {
		return nil, fmt.Errorf("that revision has no file %s; if it was renamed, "+
			"save the old one with 'git show' and name both files", name)
	}
	c.Folder, err = os.MkdirTemp("", "hotbee-revision-")
	if err != nil {
		return nil, err
	}
	c.Source = filepath.Join(c.Folder, name)
	c.root, err = os.OpenRoot(c.Folder)
	if err == nil {
		err = c.fill(blobs, append(namesIn(strings.Join(flags, " ")), path.Base(name)))
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close removes the copy.
func (c *Copy) Close() {
	if c.root != nil {
		_ = c.root.Close()
	}
	_ = os.RemoveAll(c.Folder)
}

// fill copies every file whose base name a directive mentions. That is more than the compiler reads, and far less
// than a large repository. Any link may lead to a folder of headers, so all of those are copied.
func (c *Copy) fill(blobs []blob, names []string) error {
	var batch []blob
	for _, b := range blobs {
		if b.isLink {
			batch = append(batch, b)
		} else {
			c.waiting[path.Base(b.path)] = append(c.waiting[path.Base(b.path)], b)
		}
	}
	batch = append(batch, c.take(names)...)
	for len(batch) > 0 {
		contents, err := readBlobs(c.top, batch)
		if err != nil {
			return err
		}
		var next []blob
		for i, b := range batch {
			if err := c.write(b, contents[i]); err != nil {
				return err
			}
			next = append(next, c.take(mentions(b, string(contents[i])))...)
		}
		batch = next
	}
	return nil
}

func (c *Copy) take(names []string) (blobs []blob) {
	for _, name := range names {
		blobs = append(blobs, c.waiting[name]...)
		delete(c.waiting, name)
	}
	return blobs
}

func (c *Copy) write(b blob, contents []byte) error {
	if err := c.root.MkdirAll(path.Dir(b.path), 0o700); err != nil {
		return err
	}
	if b.isLink {
		return c.root.Symlink(string(contents), b.path)
	}
	return c.root.WriteFile(b.path, contents, 0o600)
}

var (
	// A macro may name a header too.
	directive = regexp.MustCompile(`#\s*(include|define|if|elif|embed)(\\\r?\n|.)*`)
	quoted    = regexp.MustCompile(`"[^"]+"|<[^<>]+>`)
)

func mentions(b blob, contents string) []string {
	if b.isLink {
		return []string{path.Base(contents)}
	}
	return namesIn(strings.Join(directive.FindAllString(contents, -1), "\n"))
}

func namesIn(text string) []string {
	names := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("\"'<>(),=/\\ \t\r\n", r) })
	for _, name := range quoted.FindAllString(text, -1) {
		names = append(names, path.Base(name[1:len(name)-1]))
	}
	return names
}

// inRepository returns a path from the top of the work tree. A link at its end is the revision's to resolve.
func (c *Copy) inRepository(name string) (string, bool) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return name, false
	}
	candidates := []string{absolute}
	if folder, err := filepath.EvalSymlinks(filepath.Dir(absolute)); err == nil {
		candidates[0] = filepath.Join(folder, filepath.Base(absolute))
	}
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		candidates = append(candidates, resolved)
	}
	for _, candidate := range candidates {
		if relative, err := filepath.Rel(c.top, candidate); err == nil && filepath.IsLocal(relative) {
			return filepath.ToSlash(relative), true
		}
	}
	return name, false
}

// Path returns the place in the copy for a path in the work tree. Any other path stays as it is.
func (c *Copy) Path(name string) string {
	if relative, ok := c.inRepository(name); ok {
		return filepath.Join(c.Folder, relative)
	}
	return name
}

// Borrow adds those files of the work tree that git does not keep, such as generated headers and the files of
// submodules. It returns the ones that it added.
func (c *Copy) Borrow(files []string) ([]string, error) {
	listing, err := git(c.top, "", "ls-files", "-z")
	if err != nil {
		return nil, err
	}
	tracked := strings.Split(string(listing), "\x00")
	var borrowed []string
	for _, file := range files {
		name, inside := c.inRepository(file)
		if !inside || slices.Contains(tracked, name) {
			continue
		}
		if _, err := c.root.Lstat(name); err == nil {
			continue
		}
		contents, err := os.ReadFile(file)
		if err != nil {
			continue // only a place where a header could be
		}
		if err := c.write(blob{path: name}, contents); err != nil {
			return nil, err
		}
		borrowed = append(borrowed, file)
	}
	return borrowed, nil
}
