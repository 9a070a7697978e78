package counts

import "slices"

// Ratio is a figure derived from an event. Its units are spelled as perf spells them.
type Ratio struct {
	Name  string // for programs to read; "" for a mere rate
	Value float64
	Unit  string // starts with % for a percentage
}

// quotients lists, for an event, what it is divided by.
var quotients = map[string]struct {
	name, by, unit string
	factor         float64
}{
	"instructions":            {"ipc", "cycles", "insn per cycle", 1},
	"cycles":                  {"ghz", "task-clock", "GHz", 1},
	"branch-misses":           {"branch_miss_percent", "branches", "% of all branches", 100},
	"cache-misses":            {"cache_miss_percent", "cache-references", "% of all cache refs", 100},
	"stalled-cycles-frontend": {"frontend_idle_percent", "cycles", "% frontend cycles idle", 100},
	"stalled-cycles-backend":  {"backend_idle_percent", "cycles", "% backend cycles idle", 100},
	"L1-dcache-load-misses":   {"l1d_miss_percent", "L1-dcache-loads", "% of all L1-dcache accesses", 100},
	"L1-icache-load-misses":   {"l1i_miss_percent", "L1-icache-loads", "% of all L1-icache accesses", 100},
	"LLC-load-misses":         {"llc_miss_percent", "LLC-loads", "% of all LL-cache accesses", 100},
	"dTLB-load-misses":        {"dtlb_miss_percent", "dTLB-loads", "% of all dTLB cache accesses", 100},
	"iTLB-load-misses":        {"itlb_miss_percent", "iTLB-loads", "% of all iTLB cache accesses", 100},
}

// Ratio derives the usual figure from one event of a target, if what it needs was counted too.
func (r *Result) Ratio(t *Target, index int) (Ratio, bool) {
	e, c := r.Events[index], &t.Counters[index]
	amount := func(c *Counter) float64 {
		if r.Mode == Plain {
			return float64(c.Total)
		}
		return c.Mean()
	}
	divided := func(generic string) (float64, bool) {
		i := slices.IndexFunc(r.Events, func(other Event) bool {
			return other.Generic == generic && (other.IsTime || other.Levels == e.Levels)
		})
		if i < 0 || !t.Counters[i].Known || amount(&t.Counters[i]) == 0 {
			return 0, false
		}
		return amount(c) / amount(&t.Counters[i]), true
	}
	if !c.Known || e.isTool() {
		return Ratio{}, false
	}
	if q, ok := quotients[e.Generic]; ok {
		if value, ok := divided(q.by); ok {
			return Ratio{q.name, q.factor * value, q.unit}, true
		}
	}
	switch {
	case r.Mode != Plain:
		value, ok := divided(Wall)
		// Wall time has calls that the events lack, if any moved.
		coversEveryCall := e.Generic == "task-clock" && c.Measured == t.Finished
		isSound := ok && coversEveryCall && !t.isTooShort() && !r.isMostlyProbes(t)
		return Ratio{"on_cpu_percent", min(100*value, 100), "% on a CPU"}, isSound
	case e.IsTime:
		return Ratio{"cpus_utilized", amount(c) / float64(r.End-r.Start), "CPUs utilized"}, r.End > r.Start
	}
	perNanosecond, ok := divided("task-clock")
	rate := Ratio{"", perNanosecond * 1e9, "/sec"}
	for _, prefix := range []string{"K", "M", "G"} {
		if rate.Value >= 1000 {
			rate = Ratio{"", rate.Value / 1000, prefix + "/sec"}
		}
	}
	return rate, ok && e.Scale == 0
}
