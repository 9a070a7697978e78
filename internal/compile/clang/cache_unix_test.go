//go:build unix

package clang

import (
	"os"
	"path/filepath"
	"testing"

	"hotbee/internal/testkit"
)

func TestOnlyAPrivateFolderIsACache(t *testing.T) {
	testkit.NeedRoot(t)
	const nobody = 65534
	for name, test := range map[string]struct {
		spoil func(folder string) error
		want  bool
	}{
		"untouched":      {func(string) error { return nil }, true},
		"open to others": {func(folder string) error { return os.Chmod(folder, 0o770) }, false},
		"someone else's": {func(folder string) error { return os.Chown(folder, nobody, nobody) }, false},
		"in their home":  {func(folder string) error { return os.Chown(filepath.Dir(folder), nobody, nobody) }, false},
		"a link": {func(folder string) error {
			if err := os.Rename(folder, folder+".real"); err != nil {
				return err
			}
			return os.Symlink(folder+".real", folder)
		}, false},
	} {
		folder := filepath.Join(t.TempDir(), ".cache", "hotbee")
		if !makePrivate(folder) {
			t.Fatalf("%s was not created", folder)
		}
		if err := test.spoil(folder); err != nil {
			t.Fatal(err)
		}
		if got := makePrivate(folder); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
