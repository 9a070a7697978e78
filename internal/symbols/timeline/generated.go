package timeline

import (
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/format/perfdata"
)

// Executable memory without a lasting file holds either what a JIT compiler made, or a copy of the program's own text.

// generatedBy is a process's anonymous code, under the name that perf gives it.
func generatedBy(pid int32) source {
	return source{fileIdentity: fileIdentity{path: "/tmp/perf-" + strconv.Itoa(int(pid)) + ".map"}, jit: true}
}

// isScratch recognises the files that serve as memory, which a compiler maps once to write and once to run.
func isScratch(name string) bool {
	isShared := strings.HasPrefix(name, "/memfd:") || strings.HasPrefix(name, "/dev/shm/")
	return isShared || strings.HasSuffix(name, perfdata.DeletedSuffix)
}

func (t *Timeline) generatorOf(space *Space, pid int32, at Moment) *File {
	if space.jit == nil {
		space.jit = t.fileOf(new(generatedBy(pid)), at)
		space.jit.Pid = pid
	}
	return space.jit
}

// Generators yields those whose names may apply to generated code: the process, and each that it inherited the
// memory from.
func (s *Space) Generators(addr uint64, at Moment) iter.Seq[*File] {
	return func(yield func(*File) bool) {
		for space, then := s, at; space != nil; space, then = space.parent, space.forked {
			if mapping, _ := space.At(addr, then); mapping == nil || !mapping.MayBeGenerated {
				return
			}
			if space.jit != nil && !yield(space.jit) {
				return
			}
			if space.execed != 0 && then >= space.execed {
				return
			}
		}
	}
}

// maxTextParts is more than the executable segments of any program.
const maxTextParts = 8

// noteText takes the first file that a process maps for its program. Unlike a library's, that text is never unmapped
// to make room for something else.
func (s *Space) noteText(placed placement[*Mapping]) {
	file := placed.value.File
	isProgram := len(s.text) == 0 && path.IsAbs(file.Path) || len(s.text) > 0 && s.text[0].value.File == file
	isKnown := slices.ContainsFunc(s.text, func(part placement[*Mapping]) bool {
		return part.start <= placed.start && placed.end <= part.end
	})
	if isProgram && !isKnown && len(s.text) < maxTextParts {
		s.text = append(s.text, placed)
	}
}

// keepText lets the program's text show through a copy of it, as is made to put it on huge pages.
func (s *Space) keepText(over placement[*Mapping]) {
	for _, part := range s.text {
		// Some programs list their copy in a perf map.
		copied := &Mapping{File: part.value.File, Bias: part.value.Bias, MayBeGenerated: true}
		s.own.Place(max(part.start, over.start), min(part.end, over.end), over.since, copied)
	}
}
