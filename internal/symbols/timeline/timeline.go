package timeline

import (
	"cmp"
	"slices"
	"sort"
	"strconv"

	"hotbee/internal/format/perfdata"
)

// Timeline is the history of tasks and their memory. Records from different CPUs arrive
// out of order, so they are first added and then settled. Between changes, many goroutines may query it.
type Timeline struct {
	Files []*File // by File.Index

	files    map[fileIdentity]*File
	names    map[int32]history[*name] // by tid
	spaces   map[int32]history[*Space]
	pending  []change
	rewrites map[rewriteKey][]Moment // ascending

	// These keep what is pending small.
	sources    map[source]*source
	recent     [recentMappings]*subject
	lastMapper int32
}

// name is shared by pointer, so that a thread's first COMM also names its earlier samples.
type name struct {
	comm string // "" until known
	pid  int32
}

// change is an MMAP, COMM or FORK record.
type change struct {
	time, position uint64
	*subject
}

// subject is a mapping, unless it has a comm or a fork.
type subject struct {
	mapped
	comm *naming
	fork *perfdata.Task
}

type naming struct {
	name     string
	pid, tid int32
	isExec   bool
}

// history is a value over time, oldest first.
type history[T any] []era[T]

type era[T any] struct {
	since Moment
	value T
}

// at narrows same to the value's era.
func (h history[T]) at(at Moment, same *Window) (value T) {
	future := sort.Search(len(h), func(i int) bool { return h[i].since > at })
	// A sample that beats its task's first record by a moment still belongs to that task.
	future = max(future, 1)
	if future > len(h) {
		return value
	}
	if future > 1 {
		same.Since = max(same.Since, h[future-1].since)
	}
	if future < len(h) {
		same.Until = min(same.Until, h[future].since)
	}
	return h[future-1].value
}

func (h history[T]) current() (value T) {
	if len(h) > 0 {
		value = h[len(h)-1].value
	}
	return value
}

// New returns a timeline in which only the idle task is known.
func New() *Timeline {
	return &Timeline{
		files:    map[fileIdentity]*File{},
		rewrites: map[rewriteKey][]Moment{},
		sources:  map[source]*source{},
		names:    map[int32]history[*name]{0: {{0, &name{comm: "swapper"}}}},
		spaces:   map[int32]history[*Space]{},
	}
}

// AddComm queues a change of name. It returns the memory that this takes.
func (t *Timeline) AddComm(c *perfdata.Comm, position uint64) (cost int) {
	cost = nameCost + len(c.Name)
	return cost + t.queue(change{c.Origin.Time, position, &subject{comm: &naming{c.Name, c.Pid, c.Tid, c.Exec}}})
}

// AddFork queues the birth of a task. It returns the memory that this takes.
func (t *Timeline) AddFork(fork *perfdata.Task, position uint64) (cost int) {
	cost = 2*nameCost + spaceCost
	return cost + t.queue(change{fork.Origin.Time, position, &subject{fork: fork}})
}

func (t *Timeline) queue(c change) (cost int) {
	t.pending = append(t.pending, c)
	return changeCost
}

// Settle applies, in order, what was added and happened before a moment. Moments are times if timed, else positions.
func (t *Timeline) Settle(timed bool, before Moment) {
	moment := func(c change) Moment { return MomentOf(timed, c.time, c.position) }
	slices.SortFunc(t.pending, func(a, b change) int {
		return cmp.Or(cmp.Compare(moment(a), moment(b)), cmp.Compare(a.position, b.position))
	})
	due := sort.Search(len(t.pending), func(i int) bool { return moment(t.pending[i]) >= before })
	for _, c := range t.pending[:due] {
		switch at := moment(c); {
		case c.comm != nil:
			t.applyComm(at, c.comm)
		case c.fork != nil:
			t.applyFork(at, c.fork)
		default:
			t.applyMmap(at, &c.mapped)
		}
	}
	t.pending = slices.Clone(t.pending[due:])
	clear(t.sources)
}

// MomentOf places a record. Recorders give what they make up the time 0, or all ones.
func MomentOf(timed bool, time, position uint64) Moment {
	switch {
	case !timed:
		return position
	case time == Forever:
		return 0
	}
	return time
}

func (t *Timeline) applyComm(at Moment, c *naming) {
	if space := t.spaces[c.pid].current(); c.isExec && space != nil {
		space.execed = cmp.Or(space.execed, at)
		space.text = nil
	}
	if current := t.names[c.tid].current(); current != nil && current.comm == "" {
		current.comm = c.name
		return
	}
	t.names[c.tid] = append(t.names[c.tid], era[*name]{at, &name{c.name, c.pid}})
}

func (t *Timeline) applyFork(at Moment, fork *perfdata.Task) {
	born := &name{pid: fork.Pid}
	if parent := t.names[fork.ParentTid].current(); parent != nil && parent.pid == fork.ParentPid {
		born.comm = parent.comm
	}
	t.names[fork.Tid] = append(t.names[fork.Tid], era[*name]{at, born})
	if fork.Pid == fork.ParentPid || fork.Pid != fork.Tid {
		return
	}
	space := &Space{}
	if fork.Misc&perfdata.MiscForkExec == 0 {
		space = t.currentSpace(fork.ParentPid).fork(at)
	}
	if space.parent != nil && space.parent.jit != nil {
		t.generatorOf(space, fork.Pid, at) // it may write into memory that it inherited
	}
	t.spaces[fork.Pid] = append(t.spaces[fork.Pid], era[*Space]{at, space})
}

func (t *Timeline) currentSpace(pid int32) *Space {
	if len(t.spaces[pid]) == 0 {
		t.spaces[pid] = history[*Space]{{0, &Space{}}}
	}
	return t.spaces[pid].current()
}

// Task is a thread at some moment.
type Task struct {
	Comm  string
	Space *Space // nil if nothing is known of its memory
	// Same holds the moments at which the task is as described.
	Same Window
}

// TaskAt describes a thread. One that was never named is called :tid, as in perf.
func (t *Timeline) TaskAt(pid, tid int32, at Moment) Task {
	task := Task{Same: Window{End: Forever, Until: Forever}}
	task.Space = t.spaces[pid].at(at, &task.Same)
	if known := t.names[tid].at(at, &task.Same); known != nil {
		task.Comm = known.comm
	}
	if task.Comm == "" {
		task.Comm = ":" + strconv.Itoa(int(tid))
	}
	return task
}

// Tracks reports whether the recording describes a process's memory, as it does for those that it samples.
func (t *Timeline) Tracks(pid int32) bool { return len(t.spaces[pid]) > 0 }

// Forget drops a task that has exited, so that a recorder's memory stays flat.
func (t *Timeline) Forget(tid int32) {
	delete(t.names, tid)
	delete(t.spaces, tid)
}
