package binaries

import (
	"bytes"
	"debug/elf"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hotbee/internal/format/debuginfo"
	"hotbee/internal/format/elffile"
	"hotbee/internal/symbols/buildcache"
	"hotbee/internal/symbols/debuginfod"
)

const debugRoot = "/usr/lib/debug"

// debugFile holds a binary's DWARF or symbols. File is nil if there is none, and may be the binary itself.
type debugFile struct {
	*elffile.File
	path string
	// shift is how far prelinking moved the binary after this file was split off.
	shift uint64
}

func (b *Binary) companion(file *elffile.File) debugFile {
	textAddr := func(f *elffile.File) (uint64, bool) {
		sections, _ := f.Sections() // without them nothing is read from the file
		for _, s := range sections {
			if s.Name == ".text" {
				return s.Addr, true
			}
		}
		return 0, false
	}
	debug := debugFile{File: file}
	if here, ok := textAddr(b.file); ok {
		if there, ok := textAddr(file); ok {
			debug.shift = here - there
		}
	}
	return debug
}

func (b *Binary) findDebugFile() debugFile {
	// The sections of an unlinked object and of its debug file lie at unrelated offsets.
	if debuginfo.Has(b.file) || b.file.Type == elf.ET_REL {
		return debugFile{File: b.file, path: b.path}
	}
	linkName, checksum, hasLink := b.file.DebugLink()
	var symbolsOnly debugFile
	var refusal error
	candidates := slices.Values(b.debugCandidates(linkName))
	for candidate := range b.finder.orDownloaded(candidates, b.buildID, debuginfod.DebugInfo) {
		file, err := elffile.Open(candidate)
		if err != nil {
			continue
		}
		belongs := b.buildID != nil && bytes.Equal(file.BuildID(), b.buildID)
		if b.buildID == nil && hasLink {
			sum, err := file.Checksum()
			belongs = err == nil && sum == checksum
		}
		hasDWARF := debuginfo.Has(file)
		if !belongs && hasDWARF && refusal == nil {
			refusal = fmt.Errorf("the debug file %s belongs to another build, and was not used", candidate)
		}
		if !belongs || !hasDWARF && (symbolsOnly.File != nil || file.Section(".symtab") == nil) {
			b.note(file.Close())
			continue
		}
		b.keep(file)
		debug := b.companion(file)
		debug.path = candidate
		if hasDWARF {
			return debug
		}
		symbolsOnly = debug
	}
	b.note(refusal)
	return symbolsOnly
}

func (b *Binary) debugCandidates(linkName string) []string {
	var recorded []string
	if len(b.buildID) >= 2 {
		recorded = append(recorded, debugPathOf(b.buildID))
	}
	if dir := path.Dir(b.ref.Path); path.IsAbs(dir) {
		if linkName != "" && !strings.Contains(linkName, "/") {
			recorded = append(recorded,
				path.Join(dir, linkName),
				path.Join(dir, ".debug", linkName),
				path.Join(debugRoot, dir, linkName),
			)
		}
		recorded = append(recorded, debugRoot+b.ref.Path+".debug", debugRoot+b.ref.Path)
	}
	// The cache's copy of the binary itself may date from before it was stripped.
	installed := b.finder.underRoots(b.ref.Pid, recorded...)
	return slices.Concat(installed, b.finder.cached(b.buildID, "debug"), b.finder.cached(b.buildID, "elf"))
}

func debugPathOf(buildID []byte) string {
	return debugRoot + "/" + buildcache.Entry(buildID) + ".debug"
}

// findSupplement opens the file that holds the DWARF that dwz found common to several binaries.
func (b *Binary) findSupplement(debug debugFile) *elffile.File {
	link, buildID, ok := debug.SupplementLink()
	if !ok || len(buildID) < 2 {
		return nil
	}
	candidates := b.finder.underRoots(b.ref.Pid, debugPathOf(buildID), link)
	if resolved, err := filepath.EvalSymlinks(debug.path); err == nil && !path.IsAbs(link) {
		candidates = append(candidates, filepath.Join(filepath.Dir(resolved), filepath.FromSlash(link)))
	}
	for candidate := range b.finder.orDownloaded(slices.Values(candidates), buildID, debuginfod.DebugInfo) {
		if file, err := openMatching(candidate, Ref{BuildID: buildID}); err == nil {
			b.keep(file)
			return file
		}
	}
	b.note(fmt.Errorf("the shared debug file %s is missing, so inlined functions may lack names", link))
	return nil
}
