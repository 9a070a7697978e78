package host

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

func TestDenialNamesWhatIsMissing(t *testing.T) {
	const status, paranoid = "proc/self/status", "proc/sys/kernel/perf_event_paranoid"
	const lockdown = "sys/kernel/security/lockdown"
	const root = "CapEff:\t000001ffffffffff\nSeccomp:\t0"
	for _, test := range []struct {
		op    Operation
		files map[string]string
		want  string
	}{
		{SampleKernel, nil, "cannot sample the kernel: kernel.perf_event_paranoid is 2, so it needs CAP_PERFMON; " +
			"run with sudo, or run 'sudo sysctl kernel.perf_event_paranoid=1'"},
		{SampleCPUs, map[string]string{"proc/sys/kernel/osrelease": "5.4.0-90"}, "needs CAP_SYS_ADMIN"},
		{SampleUser, map[string]string{paranoid: "4", status: "CapEff:\t4000000000"}, "is 4, so it needs CAP_SYS_ADMIN"},
		{SampleUser, map[string]string{".dockerenv": "", status: "Seccomp:\t2"}, "--security-opt seccomp=unconfined"},
		{LoadTracingBPF, map[string]string{".dockerenv": ""}, "--cap-add BPF --cap-add PERFMON"},
		{ReadBPF, map[string]string{".dockerenv": "", status: "CapBnd:\t1ffffffffff"}, "CAP_SYS_ADMIN; run with sudo"},
		{LoadNetworkBPF, map[string]string{status: "CapEff:\t8000000000", "proc/self/cgroup": "0::/kubepods/x"},
			"it needs CAP_NET_ADMIN; run as root with NET_ADMIN in securityContext"},
		{ReadBPF, map[string]string{status: root, "proc/self/uid_map": "0 1000 1"},
			"CAP_SYS_ADMIN outside this user namespace"},
		{CreateProbe, map[string]string{status: root, lockdown: "none integrity [confidentiality]"}, "locked down"},
		{LoadTracingBPF, map[string]string{status: root, lockdown: "[none] integrity confidentiality"}, "security policy"},
		{SeeAddresses, map[string]string{status: root, "proc/sys/kernel/kptr_restrict": "2"},
			"sysctl kernel.kptr_restrict=1"},
	} {
		tree := fstest.MapFS{paranoid: {Data: []byte("2\n")}, "proc/sys/kernel/osrelease": {Data: []byte("6.1.0")}}
		for path, text := range test.files {
			tree[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := ReadState(tree).Denial(test.op).Error(); !strings.Contains(got, test.want) {
			t.Errorf("got %q, want it to hold %q", got, test.want)
		}
	}
}

func TestExplainRewordsOnlyRefusals(t *testing.T) {
	if err := Explain(fs.ErrNotExist, LoadBPF); !errors.Is(err, fs.ErrNotExist) || err.Error() != fs.ErrNotExist.Error() {
		t.Errorf("got %v", err)
	}
	err := Explain(fmt.Errorf("%w (MEMLOCK may be too low)", fs.ErrPermission), LoadBPF)
	if !errors.Is(err, fs.ErrPermission) || strings.Contains(err.Error(), "MEMLOCK") {
		t.Errorf("got %v", err)
	}
	if again := Explain(err, SampleCPUs); again.Error() != err.Error() {
		t.Errorf("a second explanation replaced the first: %v", again)
	}
}
