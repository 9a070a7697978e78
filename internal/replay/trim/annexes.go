package trim

import (
	"fmt"
	"slices"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
)

func (c *copier) takeChunk(record perfdata.Record) error {
	c.chunks = record.Append(c.chunks)
	whole, done, err := c.assembler.Add(record)
	if err != nil || !done {
		return err
	}
	stays, err := c.copyAnnex(whole)
	if stays {
		c.out = append(c.out, c.chunks...)
	}
	c.chunks = c.chunks[:0]
	return err
}

// copyAnnex says whether an annex stays as it is. It writes one that stays in part.
func (c *copier) copyAnnex(whole annex.Encoded) (stays bool, err error) {
	switch whole.Kind {
	case annex.KindProgram:
		var program annex.Program
		err = whole.Decode(&program)
		return c.kept.loads[program.ID], err
	case annex.KindHolders:
		var holders annex.Holders
		err = whole.Decode(&holders)
		return c.kept.loads[holders.ProgramID], err
	case annex.KindBTF:
		var btf annex.BTF
		err = whole.Decode(&btf)
		return c.kept.btfs[btf.ID], err
	case annex.KindMap:
		var described annex.Map
		err = whole.Decode(&described)
		return c.kept.maps[described.ID], err
	case annex.KindRunStats:
		return false, c.copyCounts(whole)
	case annex.KindSource:
		return false, c.copySource(whole)
	case annex.KindStart, annex.KindFinish, annex.KindFeature, annex.KindSymbols, annex.KindLoss, annex.KindNote,
		annex.KindTestRun, annex.KindBench:
		return true, nil
	default:
		return false, fmt.Errorf("this version cannot tell which programs an annex of kind %d concerns", whole.Kind)
	}
}

func (c *copier) copyCounts(whole annex.Encoded) error {
	var counts annex.RunStats
	if err := whole.Decode(&counts); err != nil {
		return err
	}
	counts.Programs = slices.DeleteFunc(counts.Programs, func(of annex.ProgramRuns) bool { return !c.kept.loads[of.ID] })
	c.out = annex.Append(c.out, &counts)
	return nil
}

func (c *copier) copySource(whole annex.Encoded) error {
	var source annex.Source
	if err := whole.Decode(&source); err != nil {
		return err
	}
	source.Files = append(c.files[source.Object], source.Files...)
	delete(c.files, source.Object)
	if c.kept.loads[source.ProgramID] {
		c.out = annex.Append(c.out, &source)
	} else {
		c.files[source.Object] = source.Files
	}
	return nil
}
