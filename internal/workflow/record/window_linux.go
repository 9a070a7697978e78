package record

import (
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay"
)

// Open reads a finished recording. name is for one that is in no file.
func (w Window) Open(name string) (*replay.Recording, error) {
	if w.Path != "" {
		return replay.Open(w.Path, replay.Options{})
	}
	return replay.OpenBytes(name, w.Data, replay.Options{})
}

// window is one recording that is being written.
type window struct {
	writer     *perfdata.Writer
	file       *outputFile
	memory     *perfdata.Memory
	forPerf    *perfCopies // only in a file
	names      *names
	start, end uint64
	traceAt    []int64 // where the AUXTRACE records are

	lacksBuildIDs bool
}

func (k *sink) newWindow(start *annex.Start) (*window, error) {
	w := &window{start: start.Time, names: k.names, lacksBuildIDs: k.options.NoBuildIDs}
	// The wall clock may have been set since the window before.
	if k.features[perfdata.FeatureClockData] != nil {
		header := perfdata.Header{Clock: readClocks(clock.Source(k.events[0].Attr.ClockID))}
		k.features[perfdata.FeatureClockData] = header.Features(nil)[perfdata.FeatureClockData]
	}
	var err error
	switch {
	case k.pipe != nil:
		w.writer, err = perfdata.NewPipeWriter(k.pipe, k.events, k.features)
	case k.options.Path != "":
		w.file, err = createUnnamed(k.options.Path)
		if err != nil {
			return nil, err
		}
		w.forPerf = newPerfCopies(k.options.Path)
		w.writer, err = perfdata.NewFileWriter(w.file, k.events)
	default:
		w.memory = &perfdata.Memory{}
		w.writer, err = perfdata.NewFileWriter(w.memory, k.events)
	}
	if err == nil {
		records := annex.Append(nil, start)
		if k.pipe == nil {
			for _, number := range slices.Sorted(maps.Keys(k.features)) {
				records = annex.Append(records, &annex.Feature{Number: uint32(number), Data: k.features[number]})
			}
		}
		w.writer.Write(records)
		w.markBatch()
		if k.options.Compression > 0 {
			err = w.writer.Compress(k.options.Compression)
		}
	}
	if err != nil {
		_ = w.close()
		return nil, k.explain(err)
	}
	return w, nil
}

func (w *window) write(records []byte, keepKernel []uint64, repeated bool) {
	w.names.KeepKernel(keepKernel...)
	for _, record := range perfdata.Records(records) {
		isAnnex := record.Type == perfdata.RecordEventType
		if isAnnex && w.forPerf != nil {
			w.forPerf.observe(record)
		} else if !isAnnex && !repeated {
			w.names.Observe(record)
		}
	}
	w.writer.Write(records)
}

func (w *window) writePlain(data []byte) {
	w.writer.WritePlain(data)
	isTrace := perfdata.RecordType(binary.LittleEndian.Uint32(data)) == perfdata.RecordAuxtrace
	if isTrace && !w.isPipe() { // a pipe has no index
		w.traceAt = append(w.traceAt, w.writer.Size()-int64(len(data)))
	}
}

func (w *window) isPipe() bool { return w.file == nil && w.memory == nil }

// markBatch tells a pipe's reader that a batch of symbols is over, and so which samples have their names.
func (w *window) markBatch() {
	if w.isPipe() {
		w.writer.Write(annex.Append(nil, &annex.Symbols{Path: annex.KernelPath}))
	}
}

func (w *window) flush() error {
	// The samples go first: naming them can take a while.
	if err := w.writer.Flush(); err != nil {
		return err
	}
	w.writer.Write(w.names.flush(false))
	w.markBatch()
	return w.writer.Flush()
}

func (w *window) finish(now uint64, features perfdata.Features) error {
	w.end = now
	w.writer.Write(annex.Append(w.names.flush(true), &annex.Finish{Time: now}))
	ids := w.names.BuildIDs()
	w.names.Restart()
	if id := procfs.KernelBuildID(); id != nil {
		ids = append(ids, perfdata.BuildID{Mode: perfdata.ModeKernel, Path: annex.KernelPath, ID: id})
	}
	features = maps.Clone(features)
	if len(w.traceAt) > 0 {
		features[perfdata.FeatureAuxtrace] = perfdata.AppendAuxtraceIndex(nil, w.traceAt)
	}
	if w.lacksBuildIDs {
		ids = nil
	}
	for _, id := range ids {
		features[perfdata.FeatureBuildID] = id.Append(features[perfdata.FeatureBuildID])
	}
	var streamed map[perfdata.Feature]io.Reader
	if w.forPerf != nil {
		streamed = w.forPerf.features()
	}
	return w.writer.Finish(features, streamed)
}

func (w *window) outcome() Window {
	outcome := Window{Size: w.writer.Size(), Start: w.start, End: w.end}
	if w.file != nil {
		outcome.Path = w.file.path
	} else if w.memory != nil {
		outcome.Data = w.memory.Data
	}
	return outcome
}

func (w *window) close() error {
	if w.file == nil {
		return nil
	}
	w.forPerf.close()
	return w.file.Close()
}
