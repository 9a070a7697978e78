// Package tracefs reads the kernel's descriptions of its tracepoints.
// It works where tracefs is not mounted, and leaves no mount behind.
package tracefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"hotbee/internal/format/tracefmt"
)

// FS is an open tracefs.
type FS struct {
	files fs.FS
	root  *os.Root // nil for a tree that the caller made
}

// New reads a tree laid out as tracefs is.
func New(files fs.FS) *FS { return &FS{files: files} }

// Close releases the tree, and with it the private mount if one was needed.
func (t *FS) Close() error {
	if t.root == nil {
		return nil
	}
	return t.root.Close()
}

// Match lists as "system:name", in order, the tracepoints whose two parts match the globs.
func (t *FS) Match(systemGlob, nameGlob string) ([]string, error) {
	systems, err := t.folders("events", systemGlob)
	if err != nil {
		return nil, err
	}
	var matches []string
	for _, system := range systems {
		names, err := t.folders("events/"+system, nameGlob)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			// Most of the ftrace system's entries have no ID: they are the tracer's own records.
			if system == "ftrace" {
				if _, err := fs.Stat(t.files, "events/ftrace/"+name+"/id"); err != nil {
					continue
				}
			}
			matches = append(matches, system+":"+name)
		}
	}
	return matches, nil
}

func (t *FS) folders(parent, glob string) ([]string, error) {
	if !strings.ContainsAny(glob, "*?[") {
		info, err := fs.Stat(t.files, parent+"/"+glob)
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		if err == nil && info.IsDir() {
			return []string{glob}, nil
		}
		return nil, nil
	}
	entries, err := fs.ReadDir(t.files, parent)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		matched, err := path.Match(strings.ReplaceAll(glob, "[!", "[^"), entry.Name())
		if err != nil {
			return nil, fmt.Errorf("%q: %w", glob, err)
		}
		if matched && entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Format describes one tracepoint. The error wraps fs.ErrNotExist if there is none of that name.
func (t *FS) Format(system, name string) (*tracefmt.Format, error) {
	text, err := fs.ReadFile(t.files, "events/"+system+"/"+name+"/format")
	if err != nil {
		return nil, err
	}
	return tracefmt.ParseFormat(system, string(text))
}

// TracingData is what a recording of these tracepoints must carry for anyone to read their fields.
func (t *FS) TracingData(formats []*tracefmt.Format) *tracefmt.TracingData {
	// Readers do without these three, so one that cannot be read is left empty.
	optional := func(name string) string {
		text, _ := fs.ReadFile(t.files, name)
		return string(text)
	}
	return &tracefmt.TracingData{
		LongSize:      tracefmt.HostLongSize,
		PageSize:      uint32(os.Getpagesize()),
		HeaderPage:    optional("events/header_page"),
		HeaderEvent:   optional("events/header_event"),
		PrintkFormats: optional("printk_formats"),
		Formats:       formats,
	}
}
