package bpfobject

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hotbee/internal/base/regularfile"
	"hotbee/internal/format/annex"
)

// maxFileSize keeps generated headers such as vmlinux.h out of the recording.
const maxFileSize = 1 << 20

// findFiles keeps a file only if it has the text of every line record that names it.
// That also keeps an object from pulling an unrelated file into a recording.
func (o *Object) findFiles(objectPath string) {
	object, _ := os.Stat(objectPath) // one that was made in memory has no owner
	known := map[string]map[int]string{}
	for _, records := range o.functions {
		for _, r := range records {
			if text := strings.TrimSpace(r.text); text != "" && r.line > 0 {
				if known[r.file] == nil {
					known[r.file] = map[int]string{}
				}
				known[r.file][r.line] = text
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		stale := ""
		folder := filepath.Dir(objectPath)
		for _, candidate := range []string{name, filepath.Join(folder, name), filepath.Join(folder, filepath.Base(name))} {
			text, ok := readText(object, candidate)
			if ok && agrees(SplitLines(text), known[name]) {
				o.Files = append(o.Files, annex.SourceFile{Path: name, Text: text})
				stale = ""
				break
			} else if ok && stale == "" {
				stale = candidate
			}
		}
		if stale != "" {
			o.Stale = append(o.Stale, stale)
		}
	}
}

func readText(object os.FileInfo, path string) (string, bool) {
	file, err := regularfile.OpenNamedBy(object, "", path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() > maxFileSize {
		return "", false
	}
	text, err := io.ReadAll(io.LimitReader(file, info.Size()))
	return string(text), err == nil
}

func agrees(lines []string, known map[int]string) bool {
	for number, text := range known {
		if number > len(lines) || strings.TrimSpace(lines[number-1]) != text {
			return false
		}
	}
	return true
}

// SplitLines cuts a source file as a compiler counts its lines.
func SplitLines(text string) []string {
	return strings.Split(strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n"), "\n")
}
