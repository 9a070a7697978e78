package layouts

import (
	"fmt"
	"strings"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit/bpftest"
	"hotbee/internal/testkit/story"
)

const (
	millisecond = 1_000_000
	start       = 1000 * millisecond
	// server is the process that the samples are in, and inServer an address in its code.
	server   = 700
	inServer = 0x1010
)

// scene is a recording with a sample every millisecond.
type scene struct {
	*story.Story
	now uint64
}

func newScene() *scene {
	s := &scene{Story: story.New(), now: start}
	s.Exec(server, 1, "server")
	s.Map(server, 1, 0x1000, "/nonexistent/server", "serve")
	return s
}

// sample takes a stack, innermost first, that the server's code called.
func (s *scene) sample(count int, stack ...uint64) {
	for range count {
		sample := perfdata.Sample{
			Origin: story.At(server, s.now), Misc: perfdata.ModeUser, IP: inServer, Period: millisecond,
		}
		if len(stack) > 0 {
			sample.Misc = perfdata.ModeKernel
			sample.IP = stack[0]
			sample.Callchain = append([]uint64{perfdata.ContextKernel}, stack...)
		}
		sample.Callchain = append(sample.Callchain, perfdata.ContextUser, inServer)
		s.Add(&sample)
		s.now += millisecond
	}
}

func addressOf(id uint32) uint64 { return story.JITStart + uint64(id)<<16 }

func line(file string, number int, text string) bpftest.Line {
	return bpftest.Line{File: file, Number: number, Text: text, Native: "\x66\x90"}
}

// The lines of newBalancer's program that have samples.
const (
	callsParse = "\tif (parse(ctx, &flow) < 0)"
	parses     = "\tflow->port = tcp_of(ctx)->dest;"
	rotates    = "\treturn word << shift | word >> (32 - shift);"
	mixes      = "\t__u32 a = flow->addr + seed;"
	looksUp    = "\treal = bpf_map_lookup_elem(&reals, &slot);"
)

var balancerSource = map[string][]string{
	"jhash.h": {
		"static __always_inline __u32 rol32(__u32 word, int shift)",
		"{",
		rotates,
		"}",
		"",
		"static __always_inline __u32 jhash(struct flow *flow, __u32 seed)",
		"{",
		mixes,
		"\treturn rol32(a, 14);",
		"}",
	},
	"balance.c": {
		"static __noinline int parse(struct xdp_md *ctx, struct flow *flow)",
		"{",
		parses,
		"}",
		"",
		"int balance(struct xdp_md *ctx)",
		"{",
		callsParse,
		"\t\treturn XDP_DROP;",
		"\tslot = jhash(&flow, SEED);",
		looksUp,
		"\treturn real ? XDP_TX : XDP_DROP;",
		"}",
	},
}

// newBalancer has a subprogram, parse. jhash was inlined into the entry function, and rol32 into jhash.
func newBalancer(id uint32) *story.Code {
	at := func(file string, number int) bpftest.Line { return line(file, number, balancerSource[file][number-1]) }
	jhash := annex.InlinedCall{Name: "jhash", File: "balance.c", Line: 10}
	return &story.Code{
		ID: id, Addr: addressOf(id),
		Funcs: []bpftest.Func{
			{Name: "balance", Lines: []bpftest.Line{
				at("balance.c", 6), at("balance.c", 8),
				at("jhash.h", 8), at("jhash.h", 3),
				at("balance.c", 11), at("balance.c", 12),
			}},
			{Name: "parse", Lines: []bpftest.Line{at("balance.c", 1), at("balance.c", 3)}},
		},
		Inlined: map[string][]annex.InlinedCall{
			mixes:   {jhash},
			rotates: {{Name: "rol32", File: "jhash.h", Line: 9}, jhash},
		},
	}
}

// loadBalancer loads the program as if its object file and source had been at hand.
func (s *scene) loadBalancer(id uint32) *story.Code {
	source := &annex.Source{ProgramID: id}
	for path, lines := range balancerSource {
		source.Files = append(source.Files, annex.SourceFile{Path: path, Text: strings.Join(lines, "\n")})
	}
	s.Annex(source)
	code := newBalancer(id)
	s.LoadCode(code, server, 2)
	return code
}

// balance adds 15 samples in rol32, 10 in parse, 25 on the lookup's line, and so many in jhash.
func (s *scene) balance(code *story.Code, inJhash int) {
	hook := s.Kernel("bpf_prog_run_generic_xdp")
	s.sample(inJhash, code.At(mixes), hook)
	s.sample(15, code.At(rotates), hook)
	s.sample(10, code.At(parses), code.At(callsParse)+1, hook)
	s.sample(20, s.Kernel("bpf_map_lookup_elem"), code.At(looksUp)+1, hook)
	s.sample(5, code.At(looksUp), hook)
}

func (s *scene) hold(id uint32, owner annex.Owner, hook, target string) {
	attachment := annex.Attachment{Hook: hook, Target: target}
	s.Annex(&annex.Holders{ProgramID: id, Owners: []annex.Owner{owner}, Attachments: []annex.Attachment{attachment}})
}

// host has 1,000 samples of all tasks: 400 in balance, 50 in audit and 20 in hooks. on_switch cannot be sampled,
// and is among the 70 that were deferred. idle never runs.
func host() *scene {
	const tracepoint = 5
	lines := []string{"\tevent.pid = bpf_get_current_pid_tgid();", "\treturn 0;"}
	audit := &story.Program{ID: 12, Name: "audit", Type: tracepoint, Addr: addressOf(12), Lines: lines}
	tracer := annex.Owner{Pid: 812, Comm: "tracer"}

	s := newScene()
	s.Annex(&annex.Start{SystemWide: true})
	balancer := s.loadBalancer(11)
	s.hold(11, annex.Owner{Pin: "/sys/fs/bpf/balance"}, "xdp", "eth0")
	s.Keep(audit)
	s.hold(12, tracer, "tracepoint", "syscalls:sys_enter_write")
	s.Keep(&story.Program{ID: 13, Name: "on_switch", Type: tracepoint, Addr: addressOf(13), Lines: lines})
	s.hold(13, tracer, "tracepoint", "sched:sched_switch")
	s.Keep(&story.Program{ID: 14, Name: "idle", Type: tracepoint, Addr: addressOf(14), Lines: lines})

	for range 5 {
		s.balance(balancer, 30)
	}
	s.sample(50, audit.Line(1), s.Kernel("perf_syscall_enter"))
	s.sample(12, s.Kernel("perf_syscall_enter"))
	s.sample(8, s.Kernel("bpf_prog_run_generic_xdp"))
	s.sample(70, s.Kernel("finish_task_switch"))
	s.sample(460)
	return s
}

// countedHost is host with the kernel's counts, which give on_switch 60 ms.
func countedHost() *scene {
	s := host()
	s.Annex(&annex.RunStats{Start: start, End: s.now, Programs: []annex.ProgramRuns{
		{ID: 11, Runs: 2_000_000, Time: 400 * millisecond},
		{ID: 12, Runs: 40_000, Time: 50 * millisecond},
		{ID: 13, Runs: 50_000, Time: 60 * millisecond},
		{ID: 14},
	}})
	return s
}

// withoutBPF has 100 samples, and lost 4 more.
func withoutBPF() *scene {
	s := newScene()
	s.sample(55)
	s.sample(25, s.Kernel("copy_user"), s.Kernel("vfs_read"), s.Kernel("do_syscall_64"))
	s.sample(15, s.Kernel("copy_user"), s.Kernel("vfs_write"), s.Kernel("do_syscall_64"))
	s.sample(5, s.Kernel("do_syscall_64"))
	s.Annex(&annex.Loss{Samples: 4})
	return s
}

// bigProgram has 1,000 samples, and four inlined stages of 40 lines. Three lines are hot, and three barely sampled.
func bigProgram() *scene {
	statement := func(stage string, index int) string { return fmt.Sprintf("\tsum += %s_table[%d];", stage, index) }
	code := &story.Code{ID: 21, Addr: addressOf(21), Inlined: map[string][]annex.InlinedCall{}}
	lines := []bpftest.Line{line("firewall.c", 300, "int firewall(struct xdp_md *ctx)")}
	for i, stage := range []string{"decode", "classify", "account", "log"} {
		for index := range 40 {
			text := statement(stage, index)
			lines = append(lines, line("firewall.c", 50*i+10+index, text))
			code.Inlined[text] = []annex.InlinedCall{{Name: stage, File: "firewall.c", Line: uint32(302 + i)}}
		}
	}
	code.Funcs = []bpftest.Func{{Name: "firewall", Lines: lines}}

	s := newScene()
	s.LoadCode(code, server, 2)
	s.sample(600, code.At(statement("classify", 10)))
	s.sample(250, code.At(statement("classify", 30)))
	s.sample(2, code.At(statement("classify", 20)))
	s.sample(145, code.At(statement("decode", 0)))
	s.sample(1, code.At(statement("decode", 25)))
	s.sample(2, code.At(statement("account", 5)))
	return s
}

// versions is a test run of two balancers, of 160 and 120 ns. The second's jhash takes a third of the time.
func versions() *scene {
	const runs = 100_000
	const clock = 20
	s := newScene()
	tests := []*annex.TestRun{{Name: "v1/balance.c", ProgramID: 31}, {Name: "v2/balance.c", ProgramID: 32}}
	for _, test := range tests {
		s.loadBalancer(test.ProgramID)
	}
	for round := range uint64(12) {
		inJhash := []int{30, 10}
		for i, test := range tests {
			s.balance(newBalancer(test.ProgramID), inJhash[i])
		}
		for i, test := range tests {
			// A sample stands for 2 ns of a run, and the rounds are 1 ns off either way.
			perRun := 2*uint64(50+inJhash[i]) + 2*(round%2) - 1
			test.Rounds = append(test.Rounds, annex.Round{
				End:        s.now,
				Program:    annex.Timing{Runs: runs, Time: runs * (perRun + clock)},
				Empty:      annex.Timing{Runs: runs, Time: runs * clock},
				EmptyCalls: runs * 35,
			})
		}
	}
	for i, test := range tests {
		test.Input = "64 packets of flows.pcap"
		test.Verdicts = []annex.Verdict{
			{Name: "XDP_TX", Runs: 900_000, Timed: annex.Timing{Runs: 1, Time: uint64(170-40*i) + clock}},
			{Name: "XDP_DROP", Runs: 300_000, Timed: annex.Timing{Runs: 1, Time: uint64(130-40*i) + clock}},
		}
		s.Annex(test)
	}
	return s
}
