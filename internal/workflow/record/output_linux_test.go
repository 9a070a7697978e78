package record

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func TestRecordersThatShareANameLoseNothing(t *testing.T) {
	path := tempData(t)
	var files []*outputFile
	for number := range 5 {
		file := must(createUnnamed(path))(t)
		t.Cleanup(func() { file.Close() })
		must(file.WriteString(strconv.Itoa(number)))(t)
		if err := file.publish(); err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	for number, file := range files {
		if number%2 == 0 {
			file.locate()
		} else if err := file.stamp(); err != nil {
			t.Fatal(err)
		}
	}
	for number, file := range files {
		if got := string(must(os.ReadFile(file.path))(t)); got != strconv.Itoa(number) {
			t.Errorf("recorder %d finds %q in %s", number, got, filepath.Base(file.path))
		}
	}
}
