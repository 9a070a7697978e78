package procfs

import (
	"os"
	"os/exec"
	"reflect"
	"testing"
	"time"
)

func TestCodeAtFindsOnlyCode(t *testing.T) {
	executable, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	path, offset, err := CodeAt(os.Getpid(), uint64(reflect.ValueOf(CodeAt).Pointer()))
	if err != nil || path != executable || offset == 0 {
		t.Errorf("got %#x in %s: %v", offset, path, err)
	}
	if path, _, err := CodeAt(os.Getpid(), uint64(reflect.ValueOf(t).Pointer())); err == nil {
		t.Errorf("the heap is taken for code of %s", path)
	}
}

func TestAZombieIsNeitherAliveNorGone(t *testing.T) {
	child := exec.Command("true")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	pid := child.Process.Pid
	for IsAlive(pid) {
		time.Sleep(time.Millisecond)
	}
	if IsGone(pid) {
		t.Error("it is gone before it was reaped")
	}
	if err := child.Wait(); err != nil || !IsGone(pid) {
		t.Errorf("it is still there: %v", err)
	}
}
