package fromperf

import "regexp"

// root stands for hotbee itself, among the names of commands.
const root = "hotbee"

// clashes keep their meaning, since scripts rely on it.
var clashes = []clash{
	// stat has a warning of its own for -r with a number, which goes into its JSON too.
	{"stat", "r", nil, "-r is a raw event here, and perf's -r is --repeat"},
	{"script", "d", regexp.MustCompile(`^\[-`), "-d is --dsos here; for perf's --debug-mode, use 'hotbee report --stats'"},
	{"diff", "o", regexp.MustCompile(`^\d+$`), "-o names an HTML file here, and is not perf's --order"},
	{"top", "n", nil, "-n is --iterations here; for perf's --show-nr-samples, use --json"},
}

// refusals are searched from the top. Advice may name only flags that exist: those of the command,
// or within quotes those of another.
var refusals = []refusal{
	// perf's other commands, and the flags that come before a command.
	{root, "archive", "copy the recording as it is, since it holds its names and BPF code"},
	{
		root, "buildid-cache",
		"'hotbee record' fills that cache, and perf's command manages it",
	},
	{root, "c2c mem", "use perf for it; 'hotbee record -d' keeps the data addresses of an event that has them"},
	{root, "check test", "use 'hotbee doctor'"},
	{root, "config", "there are no settings but flags"},
	{root, "daemon", "use 'hotbee agent --keep FOLDER', or 'hotbee record --switch-output'"},
	{root, "data", "use 'hotbee export', or 'hotbee script --json'"},
	{root, "ftrace", "use 'hotbee stat --func' to time a function, or 'hotbee record -e kprobe:NAME' for its callers"},
	{root, "inject", "read the recording as it is, since JIT names and hardware traces need no such step"},
	{root, "iostat", "use perf for it, or give the uncore events to 'hotbee stat -e'"},
	{root, "kallsyms", "search /proc/kallsyms"},
	{root, "kmem", "use perf for it, or 'hotbee record -e kmem:kmalloc' for the stacks that allocate"},
	{root, "kvm", "use perf for it, or 'hotbee stat -e kvm:kvm_exit' to count exits"},
	{root, "kwork", "use perf for it, or 'hotbee record -e workqueue:workqueue_execute_start'"},
	{root, "lock", "use perf for it, or 'hotbee record --off-cpu' for the stacks that sleep on locks"},
	{root, "probe", "name the probe as an event, as in 'hotbee record -e uprobe:./app:main'"},
	{root, "sched timechart", "use perf for it, or 'hotbee record --off-cpu' for how long each stack waits"},
	{root, "trace", "use 'hotbee record -e syscalls:sys_enter_write' or the like, and then 'hotbee script'"},
	{root, "--buildid-dir", "put it after the command, as in 'hotbee report --buildid-dir'"},
	{root, "-p --paginate --no-pager", "long text is paged on a terminal, unless PAGER is cat"},
	{root, "--debug --debug-file", "use 'hotbee record -v', or 'hotbee doctor'"},
	{root, "--debugfs-dir", "leave it out, since tracefs is found or mounted privately"},
	{root, "--exec-path --html-path --list-cmds --list-opts", "use --help, or 'hotbee completion'"},
	{"version", "--build-options", "all builds have the same features, and 'hotbee doctor' shows what this host allows"},
	{
		"bench", "sched syscall mem numa futex epoll internals breakpoint uprobe all -f --format",
		"this bench compares commands of your own, so run perf's under 'hotbee record' or 'hotbee stat'",
	},
	{"bench", "--repeat", "use --runs"},

	// Subcommands of commands.
	{"stat", "record report", "use --json with -o to keep the counts"},
	{"script", "record report", "use 'hotbee record', and pipe 'hotbee script --json' into your script"},

	// record and stat.
	{"record stat", "--control", "start later with -D, or attach with -p when the time has come"},
	{"record stat", "--group", "put the events in braces, as in -e '{cycles,instructions}'"},
	{
		"record stat top", "--pfm-events",
		"'perf list --details' shows the cpu/event=N/ spelling, which 'hotbee record -e' takes",
	},
	{
		"record", "-b --branch-any -j --branch-filter",
		"record branch stacks with perf, and print them with 'hotbee script -F brstack'",
	},
	{
		"record", "-I --intr-regs --user-regs",
		"record registers with perf, and print them with 'hotbee script -F iregs,uregs'",
	},
	{
		"record", "-W --weight --transaction --phys-data --data-page-size --code-page-size",
		"record that field with perf, whose files hotbee reads",
	},
	{"record", "--sample-mem-info --data-mmap", "use -d"},
	{"record", "--sample-identifier", "leave it out, since samples have it whenever there are several events"},
	{"record", "-n --no-samples -s --stat --running-time", "use 'hotbee stat' to count"},
	{"record", "-r --realtime", "run hotbee under chrt, or give it larger rings with -m"},
	{
		"record", "--affinity --aio --threads --mmap-flush --no-buffering --num-thread-synthesize",
		"leave it out, and against lost samples use a larger -m, or -z",
	},
	{"record", "--aux-sample", "use -S for the newest part of a hardware trace"},
	{"record", "--buildid-all --buildid-mmap", "leave it out, since every mapping has its build ID from Linux 5.12 on"},
	{"record", "--clang-path", "use --clang"},
	{"record", "--clang-opt", "use --cflags"},
	{"record", "--debuginfod --vmlinux", "debug files are for reading, as with 'hotbee annotate --vmlinux'"},
	{"record", "--dry-run", "use 'hotbee doctor', or record the command true"},
	{"record", "--exclude-perf", "use --filter after the event, with 'comm != \"hotbee\"'"},
	{
		"record", "--kernel-callchains --user-callchains",
		"stacks have both parts, and --all-user or --all-kernel narrows the samples",
	},
	{"record", "--no-call-graph", "use --call-graph none"},
	{
		"record", "--no-period --no-timestamp --no-sample-cpu",
		"samples always have their time and CPU, and -c leaves out the period",
	},
	{"record", "--latency", "use --switch-events, which is all that 'perf report --latency' needs"},
	{"record", "--namespaces", "use --all-cgroups to tell containers apart"},
	{"record", "--no-bpf-event", "leave it out, since BPF programs are always followed"},
	{
		"record", "--overwrite --tail-synthesize --switch-output-event",
		"use --switch-output with --switch-max-files to keep only the newest samples",
	},
	{"record", "--proc-map-timeout --synth", "leave it out, since running processes are always described in full"},
	{"record", "--setup-filter", "use --filter, which needs no set-up"},
	{"record", "--strict-freq", "leave it out, since a rate that had to be lowered is always announced"},
	{"record", "--timestamp-boundary", "leave it out, since every recording has its start and its end"},
	{"record", "--timestamp-filename", "use --switch-output, which puts the time in each name"},
	{
		"stat", "-A --no-aggr --per-core --per-cluster --per-cache --per-die --per-socket --per-node --percore-show-thread",
		"choose the CPUs with -C, in one run for each set",
	},
	{
		"stat", "--no-merge --hybrid-merge --cputype --pmu-filter",
		"each kind of core has its own row, and -e cpu_core/cycles/ picks one",
	},
	{"stat", "-G --cgroup --for-each-cgroup", "use -p with the cgroup's processes, or 'hotbee record -G'"},
	{"stat", "-g", "put the events in braces, as in -e '{cycles,instructions}'"},
	{
		"stat",
		"-M --metrics --metric-only --metric-no-group --metric-no-merge --metric-no-threshold --topdown --td-level -T " +
			"--transaction --smi-cost --iostat --record-tpebs --tpebs-mode",
		"there are no vendor's metrics, so use perf for them, or name their events with -e",
	},
	{"stat", "--all-kernel", "add :k to each event"},
	{"stat", "--affinity --bpf-counters --bpf-attr-map", "leave it out, since it changes only how counters are read"},
	{"stat", "-S --sync --pre --post", "use 'hotbee bench --prepare COMMAND --conclude COMMAND'"},
	{"stat", "--hide-zero-events", "use -x, and filter the lines"},
	{"stat", "--interval-clear", "use -I alone, or run hotbee under watch"},
	{"stat", "--log-fd", "use -o /dev/fd/N"},
	{"stat", "--quiet", "use -o /dev/null"},
	{"stat", "--scale", "counts are always scaled, and -x gives the share of the time that each ran"},
	{"stat", "--summary --no-csv-summary", "with -I, --json ends with the sum"},
	{"stat", "--table", "with --repeat, --json has the values of each run"},

	// All that read recordings.
	{
		"report script annotate top", "--objdump --addr2line --addr2line-style --unwind-style",
		"leave it out, since hotbee reads code and debug information by itself",
	},
	{"report script annotate top", "--demangle-kernel", "pipe the output into c++filt"},
	{"report top", "--prefix --prefix-strip", "use 'hotbee annotate --prefix'"},
	{"report annotate top", "--ignore-vmlinux", "leave it out, since a kernel's file is used only if it matches"},
	{"report annotate diff", "-m --modules", "leave it out, since modules are always named"},
	{"report annotate", "--stdio-color", "colour appears only on a terminal, and not under NO_COLOR"},
	{"report annotate top", "--gtk", "use 'hotbee export -o report.html' for a page"},
	{
		"report script", "--switch-on --switch-off --show-on-off-events",
		"find the times with 'hotbee script', and give them to --time",
	},
	{"report script", "-I --show-info", "use --header"},
	{"report script top", "--stitch-lbr", "use 'hotbee record --call-graph dwarf' for stacks without frame pointers"},
	{
		"report top", "-b --branch-stack --branch-any -j --branch-filter --branch-history --total-cycles",
		"use perf for it, or print perf's branch stacks with 'hotbee script -F brstacksym'",
	},
	{"report top", "--asm-raw --source -M --disassembler-style", "use 'hotbee annotate --asm'"},
	{"report top", "-w --column-widths", "columns fit their contents, and 'hotbee report -t' separates them for scripts"},
	{"report top", "--group-sort-idx", "'hotbee report --no-group' sorts each event's table by that event"},
	{"annotate diff", "-D --dump-raw-trace", "use 'hotbee report -D'"},
	{"annotate diff", "-q --quiet", "messages go to standard error, so add 2>/dev/null"},
	{"script annotate diff top buildid-list", "-v --verbose", "leave it out, since whatever is missing is always told"},

	// report.
	{
		"report", "-p --parent -x --exclude-other --ignore-callees",
		"use -S with --children or -g, for a function's callers and callees",
	},
	{"report", "--symbol-filter", "use -S"},
	{"report", "-T --threads --pretty", "use --sort pid, or 'hotbee stat --per-thread'"},
	{"report", "-U --hide-unresolved", "choose the binaries with -d"},
	{"report", "--disable-order", "leave it out, since -D keeps the order of the file"},
	{"report", "--full-source-path", "use 'hotbee script -F +srcline --full-source-path'"},
	{"report", "--mem-mode", "use perf for it, or 'hotbee script -F addr,data_src,weight'"},
	{"report", "--mmaps --tasks", "use 'hotbee script --show-mmap-events --show-task-events'"},
	{"report", "--ns --samples", "use 'hotbee script --ns' for single samples"},
	{"report", "--percent-type", "use --percentage, or -n for numbers of samples"},
	{"report", "--latency --parallelism", "use perf for it, on a recording from 'hotbee record --switch-events'"},
	{"report", "--show-cpu-utilization", "use --sort dso, which tells the kernel from user code"},
	{"report", "--show-ref-call-graph", "use -g, for the events that have stacks"},
	{"report", "--skip-empty", "leave it out, since events without samples have no table"},
	{"report", "--socket-filter", "give that socket's CPUs to -C"},

	// script.
	{
		"script", "-s --script -g --gen-script -l --list --dlfilter --dlarg --list-dlfilters",
		"pipe --json into your script",
	},
	{"script", "-a --all-cpus", "use 'hotbee record -a'"},
	{"script", "--debug-mode", "use 'hotbee report --stats', or --show-lost-events"},
	{"script", "-L --Latency", "use perf for it, or -F trace for a tracepoint's own fields"},
	{"script", "--addr-range --graph-function --stop-bt", "choose functions with -S, and cut stacks with --max-stack"},
	{
		"script",
		"--dump-unsorted-raw-trace --show-cgroup-events --show-namespace-events --show-round-events " +
			"--show-text-poke-events",
		"use 'hotbee report -D'",
	},
	{
		"script", "--guest-code --guestkallsyms --guestmodules --guestmount --guestvmlinux",
		"record inside the guest, or use perf",
	},
	{"script", "--header-only", "use 'hotbee report --header-only'"},
	{"script", "--max-blocks", "use --insn-trace, on a hardware trace"},
	{"script", "--merge-callchains", "leave it out, since deferred stacks are always joined"},
	{"script", "--per-event-dump", "split the output of --json by its event"},
	{"script", "--show-kernel-path", "use 'hotbee buildid-list' to identify the kernel"},

	// annotate.
	{"annotate", "-P --full-paths", "--json has the whole paths"},
	{"annotate", "--demangle", "names are always demangled here, and 'hotbee report --no-demangle' shows the symbols"},
	{"annotate", "--source", "source is always shown, and --asm adds the instructions"},
	{"annotate", "--tui", "use 'hotbee report' on a terminal, which leads to each function's lines"},
	{"annotate", "--group", "choose one event at a time with -e"},
	{"annotate", "--percent-limit", "cold code is folded already, and --all shows it"},
	{"annotate", "--percent-type --show-total-period", "use -n for numbers of samples, or --json for periods"},
	{"annotate", "--skip-missing --skip-empty", "name the function that you want with -s"},
	{
		"annotate", "--data-type --code-with-type --type-stat --insn-stat",
		"use perf for data types, or --asm for the instructions",
	},

	// diff.
	{
		"diff", "-c --compute -F --formula -p --period --percentage --cycles-hist --order",
		"changes are given in cost per run, and --json has all figures",
	},
	{
		"diff", "-b --baseline-only -s --sort --stream",
		"changes are by program, function and line, and --all-code includes user code",
	},
	{
		"diff", "-d --dsos -S --symbols -C --comms --cpu --pid --tid",
		"narrow it with --prog or --time, or narrow the recordings",
	},
	{"diff", "-t --field-separator", "use --json or --markdown"},

	// top, which is for BPF programs.
	{"top", "-a --all-cpus", "leave it out, since top always watches the whole host"},
	{"top", "-z --zero --overwrite", "leave it out, since each refresh starts anew"},
	{"top", "-c --count", "use -F"},
	{
		"top", "-E --entries -f --count-filter --percent-limit --fields --percentage --show-nr-samples --show-total-period",
		"use --json, or -o and then 'hotbee report'",
	},
	{"top", "--tui", "leave it out, since a terminal gets that view anyway"},
	{
		"top",
		"-C --cpu -e --event --filter -p --pid -t --tid -u --uid -G --cgroup --all-cgroups --namespaces -i " +
			"--no-inherit --group --switch-on --switch-off --show-on-off-events",
		"top watches all BPF programs, so use 'hotbee record' to choose events or tasks",
	},
	{
		"top",
		"-g --call-graph --children -H --hierarchy --max-stack --ignore-callees --comms --dsos --symbols -K " +
			"--hide_kernel_symbols -U --hide_user_symbols --raw-trace -k --vmlinux --kallsyms -D --dump-symtab",
		"top watches all BPF programs, so use 'hotbee record -a' and 'hotbee report' for other code",
	},
	{"top", "--sym-annotate", "open a program in the view, or use 'hotbee annotate'"},
	{
		"top", "-r --realtime --no-bpf-event --num-thread-synthesize --proc-map-timeout --force",
		"leave it out, and against lost samples use a larger -m",
	},

	// The lists.
	{"list", "-d --desc --deprecated --debug", "leave it out, since there are no vendor tables; -v adds what is known"},
	{"list", "--cputype", "name the kind of core with --unit, as in --unit cpu_core"},
	{"buildid-list", "-m --kernel-maps", "use -k, and /proc/modules for addresses"},
}
