package tracefs

import (
	"io/fs"
	"os"
	"testing"

	"hotbee/internal/testkit"
)

func TestGuestPrivateMountsLeaveNothing(t *testing.T) {
	testkit.NeedRoot(t)
	ways := map[string]func() (*os.Root, error){"detached": mountDetached, "namespace": mountInOwnNamespace}
	for name, mount := range ways {
		before := string(testkit.ReadFile(t, "/proc/self/mountinfo"))
		root, err := mount()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if _, err := fs.ReadFile(root.FS(), "events/sched/sched_switch/format"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if during := string(testkit.ReadFile(t, "/proc/self/mountinfo")); during != before {
			t.Errorf("%s: the mounts changed from\n%s\nto\n%s", name, before, during)
		}
		_ = root.Close()
	}
}
