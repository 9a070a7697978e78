package record

import (
	"errors"
	"fmt"
	"io"
	"os"

	"hotbee/internal/base/outfile"
	"hotbee/internal/capture/kcore"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// kcoreFolder is where perf looks for the kernel's code, beside the file named data.
const kcoreFolder = "kcore_dir"

// kernelCopier is the extension that saves the kernel's code: what is there at the
// start in the recording's folder, and trampolines that appear later as TEXT_POKE records.
type kernelCopier struct{ memory *kcore.Memory }

func (c *kernelCopier) extension() *Extension {
	return &Extension{Plan: c.plan, Opened: c.opened, Ksymbol: c.ksymbol, Close: c.close}
}

func (c *kernelCopier) close() {
	if c.memory != nil {
		c.memory.Close()
	}
}

func (c *kernelCopier) plan(p *Plan) (err error) {
	options := p.Options
	if options.Path == "" || outfile.IsStream(options.Path) || options.Windows.enabled() {
		return errors.New("--kcore makes the recording one folder, so it cannot go with a pipe or --switch-output")
	}
	c.memory, err = kcore.Open(p.Options.Kcore)
	return err
}

func (c *kernelCopier) opened(p *Plan) error {
	symbols, err := os.ReadFile("/proc/kallsyms")
	if err != nil {
		return err
	}
	modules, _ := os.ReadFile("/proc/modules") // a kernel without modules has none
	ranges, err := kcore.Text(symbols, procfs.Modules())
	if err != nil {
		return fmt.Errorf("--kcore: %w", err)
	}
	if err := p.addCompanion("kallsyms", writing(symbols)); err != nil {
		return err
	}
	if err := p.addCompanion("modules", writing(modules)); err != nil {
		return err
	}
	return p.addCompanion("kcore", func(file *outputFile) error { return c.memory.Copy(file, ranges) })
}

func writing(contents []byte) func(*outputFile) error {
	return func(file *outputFile) error {
		_, err := file.Write(contents)
		return err
	}
}

// addCompanion makes a file for the recording's kcore_dir.
func (p *Plan) addCompanion(name string, fill func(*outputFile) error) error {
	file, err := createUnnamed(p.Options.Path)
	if err != nil {
		return err
	}
	p.session.companions[name] = file
	if err := fill(file); err != nil {
		return outfile.CannotWrite("the kernel's code to "+p.Options.Path, err)
	}
	return nil
}

func (c *kernelCopier) ksymbol(s *Stream, symbol perfdata.Ksymbol) error {
	// The kernel reports its other trampolines' code itself.
	_, _, isProgram := bpfprog.SplitSymbol(symbol.Name)
	isBPFTrampoline := symbol.Kind == perfdata.KsymbolBPF && !isProgram
	if !isBPFTrampoline || symbol.Unregister || symbol.Origin.Time == 0 {
		return nil
	}
	const longest = 32 << 10
	end := symbol.Addr + uint64(min(symbol.Length, longest))
	code, err := io.ReadAll(c.memory.Reader(kcore.Range{Start: symbol.Addr, End: end}))
	if err != nil || len(code) == 0 {
		s.Note(profile.Notice{Kind: profile.TrampolinesNotCopied})
		return nil
	}
	poke := perfdata.TextPoke{Origin: symbol.Origin, Addr: symbol.Addr, New: code}
	s.Records(poke.Append(nil, s.Attr()))
	return nil
}
