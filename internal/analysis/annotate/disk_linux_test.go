package annotate_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/testkit"
)

type binaryAt struct {
	annotate.Binary
	path string
}

func (b binaryAt) Path() string { return b.path }

func TestSourceIsReadOnlyIfTheBinarysOwnerCould(t *testing.T) {
	testkit.NeedRoot(t)
	t.Setenv("SUDO_UID", "")
	binary := binaryAt{path: filepath.Join(t.TempDir(), "main")}
	source := binary.path + ".c"
	if err := errors.Join(os.WriteFile(binary.path, nil, 0o600), os.WriteFile(source, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for owner, want := range map[int]error{0: nil, 1234: fs.ErrPermission} {
		if err := os.Chown(binary.path, owner, owner); err != nil {
			t.Fatal(err)
		}
		var disk annotate.Disk
		if _, _, err := disk.Source(binary, source); !errors.Is(err, want) {
			t.Errorf("a binary of user %d: %v", owner, err)
		}
	}
}
