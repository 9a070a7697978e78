// Workloads builds the tests' workloads into a folder, for benchmarks and for trying things by hand.
package main

import (
	"log"
	"os"
	"path/filepath"

	"hotbee/internal/testkit/artifact"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./scripts/workloads FOLDER")
	}
	built, err := artifact.Workloads(artifact.Host)
	if err != nil {
		log.Fatal(err)
	}
	if err := os.MkdirAll(os.Args[1], 0o755); err != nil {
		log.Fatal(err)
	}
	if _, err := artifact.Run("", nil, "cp", "-Rf", built+"/.", filepath.Clean(os.Args[1])); err != nil {
		log.Fatal(err)
	}
}
