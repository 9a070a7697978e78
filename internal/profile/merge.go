package profile

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"hotbee/internal/format/perfdata"
)

// Part is the profile of one recording among several, and how it fits in.
type Part struct {
	*Profile
	Name string
	// Offset takes the part's times to the wall clock. The sum may wrap around.
	Offset uint64
	// Buckets has the merged profile's bucket for each of the part's. It is nil if time is not kept.
	Buckets []int32
	// CountedIn gives the merged span for runs that were counted up to a time of the part's. If it is nil, all of
	// a load's runs go into one span.
	CountedIn func(end uint64) Span
	// File gives the merged Object.File of a user binary, which is equal for equal binaries.
	File func(*Object) int
}

// Merger adds profiles up. It keeps what is distinct in them, and none of them whole.
type Merger struct {
	sum       Profile
	firstName string
	parts     int

	boots     map[string][]*Boot // by host
	loads     map[loadKey]*Load
	objects   map[objectKey]*Object
	functions map[functionKey]*Function
	locations map[locationKey]LocationID
	threads   map[Thread]ThreadID
	outputs   map[outputKey]OutputID
	stackIDs  map[string]int32
	stacks    [][]LocationID
	samples   map[sampleKey]int32
}

type sampleKey struct {
	thread                    ThreadID
	output                    OutputID
	stack, cpu, event, bucket int32
}

type outputKey struct {
	event  int32
	values string
}

// NewMerger returns a merger that has no part yet.
func NewMerger() *Merger {
	return &Merger{
		sum:       Profile{Start: math.MaxUint64},
		boots:     map[string][]*Boot{},
		loads:     map[loadKey]*Load{},
		objects:   map[objectKey]*Object{},
		functions: map[functionKey]*Function{},
		locations: map[locationKey]LocationID{},
		threads:   map[Thread]ThreadID{},
		outputs:   map[outputKey]OutputID{},
		stackIDs:  map[string]int32{},
		samples:   map[sampleKey]int32{},
	}
}

// Add takes a part in, but for its warnings, which a NoticeTally adds up. Parts come in the order of time.
func (m *Merger) Add(part Part) error {
	if m.parts == 0 {
		m.begin(part)
	}
	events, err := m.addEvents(part)
	if err != nil {
		return err
	}
	m.parts++
	m.addFacts(part)
	locations := m.addLocations(part, m.addLoads(part))
	threads := make([]ThreadID, len(part.Threads))
	for i, thread := range part.Threads {
		threads[i] = m.thread(thread)
	}
	var frames []byte
	for i := range part.Samples {
		s := &part.Samples[i]
		frames = frames[:0]
		for _, id := range s.Stack {
			frames = binary.LittleEndian.AppendUint32(frames, uint32(locations[id]))
		}
		key := sampleKey{thread: threads[s.Thread], stack: m.stack(frames), cpu: s.CPU, event: events[s.Event]}
		if part.Buckets != nil {
			key.bucket = part.Buckets[s.Bucket]
		}
		key.output = m.output(key.event, part.OutputOf(s))
		m.addSample(key, s.Weight())
	}
	return nil
}

// Finish returns the sum of at least one part. Its times are nanoseconds since 1970, and its header has what all
// parts agree on.
func (m *Merger) Finish() *Profile {
	p := m.sum
	p.Start = min(p.Start, p.End)
	p.Header.Clock = &perfdata.ClockReference{WallTime: p.Start, RawTime: p.Start}
	slices.SortStableFunc(p.Loads, func(a, b *Load) int { return cmp.Compare(a.ID, b.ID) })
	p.Programs = JoinLoads(p.Loads)
	for _, load := range p.Loads {
		if load.Code == nil {
			p.Losses.Programs++
		}
	}
	return &p
}

func (m *Merger) begin(part Part) {
	m.firstName = part.Name
	m.sum.Header = part.Header
	m.sum.ByHotbee = true
	m.sum.SystemWide = true
	m.sum.Kernel = part.Kernel
	for _, event := range part.Events {
		event.Samples, event.Period = 0, 0
		m.sum.Events = append(m.sum.Events, event)
	}
}

// addEvents returns the merged index of each of a part's events.
func (m *Merger) addEvents(part Part) ([]int32, error) {
	ours, theirs := describeEvents(m.sum.Events), describeEvents(part.Events)
	if ours != theirs {
		return nil, fmt.Errorf("recordings of different events do not add up: %s has %s, and %s has %s",
			m.firstName, ours, part.Name, theirs)
	}
	var indexes []int32
	for _, event := range part.Events {
		at := 0
		for at < len(m.sum.Events) && (!isSameEvent(m.sum.Events[at], event) || slices.Contains(indexes, int32(at))) {
			at++
		}
		if at == len(m.sum.Events) {
			m.sum.Events = append(m.sum.Events, Event{Name: event.Name, Dummy: event.Dummy})
		}
		sum := &m.sum.Events[at]
		sum.Samples += event.Samples
		sum.Period += event.Period
		sum.Maskable = sum.Maskable || event.Maskable
		indexes = append(indexes, int32(at))
	}
	return indexes, nil
}

func isSameEvent(a, b Event) bool { return a.Name == b.Name && a.Dummy == b.Dummy }

// describeEvents spells all that must agree. Without stacks a program loses its helpers' time, so those count too.
func describeEvents(events []Event) string {
	var names []string
	for _, event := range events {
		name := event.Name
		if !event.HasStacks {
			name += " without stacks"
		}
		if event.NoKernel {
			name += " in user mode only"
		}
		if !event.Dummy {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(names, ", "), "no event")
}

func (m *Merger) addFacts(part Part) {
	p := &m.sum
	p.Header = commonHeader(&p.Header, &part.Header)
	p.ByHotbee = p.ByHotbee && part.ByHotbee
	p.SystemWide = p.SystemWide && part.SamplesAllTasks()
	p.OnlySomeCPUs = part.OnlySomeCPUs
	p.Covered += part.Covered
	p.SampleRecords += part.SampleRecords
	p.Losses.Samples += part.Losses.Samples
	p.Losses.Mappings += part.Losses.Mappings
	p.Losses.Throttles += part.Losses.Throttles
	p.Losses.ProgramEvents += part.Losses.ProgramEvents
	p.Losses.Incomplete = p.Losses.Incomplete || part.Losses.Incomplete
	if part.End != 0 {
		p.Start = min(p.Start, part.Start+part.Offset)
		p.End = max(p.End, part.End+part.Offset)
	}
	if part.Counted != (Span{}) {
		p.Counted = p.Counted.Join(part.Counted.Shift(part.Offset))
	}
}

func commonHeader(a, b *perfdata.Header) perfdata.Header {
	common := perfdata.Header{
		Hostname:   ifEqual(a.Hostname, b.Hostname),
		OSRelease:  ifEqual(a.OSRelease, b.OSRelease),
		Version:    ifEqual(a.Version, b.Version),
		Arch:       ifEqual(a.Arch, b.Arch),
		CPUDesc:    ifEqual(a.CPUDesc, b.CPUDesc),
		CPUID:      ifEqual(a.CPUID, b.CPUID),
		CPUs:       ifEqual(a.CPUs, b.CPUs),
		CPUsOnline: ifEqual(a.CPUsOnline, b.CPUsOnline),
		MemoryKB:   ifEqual(a.MemoryKB, b.MemoryKB),
	}
	if slices.Equal(a.CommandLine, b.CommandLine) {
		common.CommandLine = a.CommandLine
	}
	return common
}

func ifEqual[T comparable](a, b T) (common T) {
	if a == b {
		common = a
	}
	return common
}

func (m *Merger) thread(thread Thread) ThreadID {
	id, known := m.threads[thread]
	if !known {
		id = ThreadID(len(m.sum.Threads))
		m.threads[thread] = id
		m.sum.Threads = append(m.sum.Threads, thread)
	}
	return id
}

func (m *Merger) output(event int32, output *Output) OutputID {
	if output == nil {
		return 0
	}
	// An event has other fields on another kernel.
	key := outputKey{event, fmt.Sprintf("%v%q", output.Fields, output.Values)}
	if m.outputs[key] == 0 {
		m.sum.Outputs = append(m.sum.Outputs, *output)
		m.outputs[key] = OutputID(len(m.sum.Outputs))
	}
	return m.outputs[key]
}

// stack numbers a stack, whose locations have four bytes each.
func (m *Merger) stack(frames []byte) int32 {
	id, known := m.stackIDs[string(frames)]
	if known {
		return id
	}
	stack := make([]LocationID, len(frames)/4)
	for i := range stack {
		stack[i] = LocationID(binary.LittleEndian.Uint32(frames[4*i:]))
	}
	id = int32(len(m.stacks))
	m.stackIDs[string(frames)] = id
	m.stacks = append(m.stacks, stack)
	return id
}

func (m *Merger) addSample(key sampleKey, weight Weight) {
	at, known := m.samples[key]
	if !known {
		at = int32(len(m.sum.Samples))
		m.samples[key] = at
		m.sum.Samples = append(m.sum.Samples, Sample{
			Stack: m.stacks[key.stack], Thread: key.thread, CPU: key.cpu, Event: key.event, Bucket: key.bucket,
			Output: key.output,
		})
	}
	m.sum.Samples[at].Count += weight.Count
	m.sum.Samples[at].Period += weight.Period
}
