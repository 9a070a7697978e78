package record

import (
	"bytes"
	"encoding/binary"
	"io"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
)

// perfCopies gathers programs and BTF a second time, in the form in which perf expects them at the end of a file.
type perfCopies struct {
	assembler      annex.Assembler
	programs, btfs spool
}

func newPerfCopies(beside string) *perfCopies {
	return &perfCopies{programs: spool{beside: beside}, btfs: spool{beside: beside}}
}

func (c *perfCopies) observe(record perfdata.Record) {
	whole, done, _ := c.assembler.Add(record)
	var program annex.Program
	var btf annex.BTF
	switch {
	case !done:
	case whole.Kind == annex.KindProgram && whole.Decode(&program) == nil:
		c.programs.add(bpfprog.AppendPerfProgram(c.programs.waiting, &program))
	case whole.Kind == annex.KindBTF && whole.Decode(&btf) == nil:
		c.btfs.add(bpfprog.AppendPerfBTF(c.btfs.waiting, &btf))
	}
}

func (c *perfCopies) features() map[perfdata.Feature]io.Reader {
	return map[perfdata.Feature]io.Reader{
		perfdata.FeatureBPFProgInfo: c.programs.feature(),
		perfdata.FeatureBPFBTF:      c.btfs.feature(),
	}
}

func (c *perfCopies) close() {
	c.programs.close()
	c.btfs.close()
}

// spool is a list of entries that moves to an unnamed file once it is long.
type spool struct {
	beside  string
	count   uint32
	waiting []byte
	file    *outputFile
	size    int64
	err     error
}

// add takes waiting with one more entry appended.
func (s *spool) add(waiting []byte) {
	s.count++
	s.waiting = waiting
	if len(waiting) < batchSize {
		return
	}
	if s.file == nil && s.err == nil {
		s.file, s.err = createUnnamed(s.beside)
	}
	if s.err == nil {
		_, s.err = s.file.Write(waiting)
	}
	s.size += int64(len(waiting))
	s.waiting = waiting[:0]
}

// feature is the count and the entries. Reading it fails if spooling did.
func (s *spool) feature() io.Reader {
	parts := []io.Reader{bytes.NewReader(binary.LittleEndian.AppendUint32(nil, s.count))}
	if s.err != nil {
		return failingReader{s.err}
	} else if s.file != nil {
		parts = append(parts, io.NewSectionReader(s.file, 0, s.size))
	}
	return io.MultiReader(append(parts, bytes.NewReader(s.waiting))...)
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }
