package jsonview

import (
	"io"

	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
)

type headerDocument struct {
	Hostname    *string         `json:"hostname"`
	OSRelease   *string         `json:"os_release"`
	Version     *string         `json:"recorder_version"`
	Arch        *string         `json:"arch"`
	CPU         *string         `json:"cpu"`
	CPUs        *uint32         `json:"cpus"`
	CommandLine []string        `json:"command_line"`
	Events      []string        `json:"events"`
	Programs    []headerProgram `json:"programs"`
	BTF         []headerBTF     `json:"btf"`
	Warnings    []string        `json:"warnings"`
}

type headerProgram struct {
	ID        *uint32          `json:"id"`
	Name      string           `json:"name"`
	Type      *string          `json:"type"`
	Tag       *string          `json:"tag"`
	Missed    bool             `json:"missed"`
	Loaded    *uint64          `json:"loaded"`
	Unloaded  *uint64          `json:"unloaded"`
	BTF       *uint32          `json:"btf_id"`
	Functions []headerFunction `json:"functions"`
}

type headerFunction struct {
	Name *string  `json:"name"`
	Addr *Address `json:"addr"`
	Size uint32   `json:"size"`
}

type headerBTF struct {
	ID    uint32 `json:"id"`
	Size  int    `json:"size"`
	Types int    `json:"types"`
}

// Header prints what a recording says of itself, with each BPF program and BTF object.
func Header(w io.Writer, r *replay.Recording) error {
	h := &r.File.Header
	return Write(w, headerDocument{
		Hostname: Known(h.Hostname), OSRelease: Known(h.OSRelease), Version: Known(h.Version), Arch: Known(h.Arch),
		CPU: Known(h.CPUDesc), CPUs: Known(h.CPUsOnline), CommandLine: h.CommandLine, Warnings: Sentences(r.Warnings()),
		Events:   mapList(r.File.Events, func(event perfdata.Event) string { return event.Name }),
		Programs: mapList(r.Loads(), describeHeaderProgram),
		BTF: mapList(r.BTF(), func(object replay.BTFObject) headerBTF {
			return headerBTF{object.ID, len(object.Data), object.TypeCount()}
		}),
	})
}

func describeHeaderProgram(p *profile.Load) headerProgram {
	program := headerProgram{
		ID: Known(p.ID), Name: p.Name, Type: Known(p.Type), Tag: Known(p.Tag), Missed: p.Code == nil,
		Loaded: Known(p.Loaded), Unloaded: Known(p.Unloaded),
	}
	if p.Code != nil {
		program.BTF = Known(p.Code.Raw.BTFID)
		program.Functions = mapList(p.Code.Funcs, func(f *bpfprog.Func) headerFunction {
			return headerFunction{Known(f.Name), Known(Address(f.Addr)), f.Size}
		})
	}
	return program
}

type statsDocument struct {
	summary
	Records map[string]uint64 `json:"records"`
	Events  []namedCost       `json:"events"`
}

// Stats prints the number of records of each type, and of samples of each event.
func Stats(w io.Writer, r *replay.Recording, p *profile.Profile) error {
	document := statsDocument{summary: summarize(p, nil), Records: map[string]uint64{}}
	for kind, count := range r.Counts {
		document.Records[r.TypeName(kind)] = count
	}
	document.Events = mapList(p.Events, func(e profile.Event) namedCost {
		return namedCost{e.Name, amount{e.Samples, e.Period}}
	})
	return Write(w, document)
}
