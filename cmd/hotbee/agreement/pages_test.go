package agreement

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"io"
	"path/filepath"
	"testing"

	"hotbee/internal/testkit"
)

// unpack returns a page's document and the columns of its trees. The browser tests check how those are drawn.
func unpack[Document any](t *testing.T, page string) (Document, *bytes.Reader) {
	t.Helper()
	packed, err := base64.StdEncoding.DecodeString(rows(page, `<script id="data"[^>]*>([^<]*)`)[0][0])
	if err != nil {
		t.Fatal(err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	return decode[Document](t, data[4:end]), bytes.NewReader(data[end:])
}

type treeLayout struct{ Paths, Nodes, Entries int }

// reportPage is one event of a page.
type reportPage struct {
	Programs []struct {
		Name string
		Runs uint64
	}
	Frames  []struct{ Name, Kind string }
	Sources []struct {
		Name, Within string
		Total        uint64
		Own          struct{ Total uint64 }
		Lines        []struct {
			File   string
			Number int
			Total  uint64
			Calls  []struct {
				Text   string
				Source *int
			}
		}
	}
	All, BPF treeLayout
}

func (s subject) page(t *testing.T) (reportPage, *bytes.Reader) {
	document, columns := unpack[struct{ Events []reportPage }](t, s.run(t, "export", "--format", "html"))
	return document.Events[0], columns
}

// readTree reads the next tree of the columns.
func (p *reportPage) readTree(t *testing.T, layout treeLayout, columns *bytes.Reader) facts {
	column := func(length int) []uint64 {
		numbers := make([]uint64, length)
		for i := range numbers {
			var err error
			numbers[i], err = binary.ReadUvarint(columns)
			if err != nil {
				t.Fatal(err)
			}
		}
		return numbers
	}
	shared := column(layout.Paths)
	added := column(layout.Paths)
	entries := column(layout.Paths)
	frames := column(layout.Nodes)
	column(layout.Entries) // buckets
	counts := column(layout.Entries)
	column(layout.Entries) // periods

	got := facts{}
	var path []frame
	for i := range layout.Paths {
		path = path[:shared[i]]
		for _, id := range frames[:added[i]] {
			path = append(path, frame{name: p.Frames[id].Name})
		}
		frames = frames[added[i]:]
		for _, samples := range counts[:entries[i]] {
			// The root is a command or a program, and no function.
			got.addStack(path[1:], samples)
		}
		counts = counts[entries[i]:]
	}
	return got
}

func pageFlameGraph(t *testing.T, s subject) facts {
	page, columns := s.page(t)
	return page.readTree(t, page.All, columns)
}

func pageBPFFlameGraph(t *testing.T, s subject) facts {
	page, columns := s.page(t)
	page.readTree(t, page.All, columns)
	return page.readTree(t, page.BPF, columns)
}

func pageSource(t *testing.T, s subject) facts {
	page, _ := s.page(t)
	got := facts{}
	for _, program := range page.Programs {
		got.add(runsOf, program.Name, "", program.Runs)
	}
	for _, function := range page.Sources {
		got.add(ownOf, function.Within, function.Name, samplesIn(function.Own.Total))
		got.add(totalOf, function.Within, function.Name, samplesIn(function.Total))
		for _, line := range function.Lines {
			got.add(throughLine, function.Within, place(line.File, line.Number), samplesIn(line.Total))
		}
	}
	return got
}

// box is one of a comparison's flame graph. Its costs are per run.
type box struct {
	Name     string
	Costs    []float64
	Children []box
}

func (b box) addTo(got facts, path []frame, runs uint64) {
	path = append(path, frame{name: b.Name})
	own := b.Costs[1]
	for _, child := range b.Children {
		own -= child.Costs[1]
		child.addTo(got, path, runs)
	}
	got.addStack(path, samplesIn(own*float64(runs)))
}

func comparisonPage(t *testing.T, s subject) facts {
	type document struct{ Programs []struct{ Tree box } }
	path := filepath.Join(t.TempDir(), "diff.html")
	s.run(t, "diff", "-o", path)
	page, _ := unpack[document](t, string(testkit.ReadFile(t, path)))
	got := facts{}
	for _, program := range page.Programs {
		for _, entry := range program.Tree.Children {
			entry.addTo(got, nil, s.want[string(runsOf)+": "+program.Tree.Name])
		}
	}
	return got
}
