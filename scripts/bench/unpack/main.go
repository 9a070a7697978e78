// Unpack fetches a Debian package of any architecture with its dependencies, and prints the folder that has them.
package main

import (
	"fmt"
	"log"
	"os"

	"hotbee/internal/testkit/artifact"
	"hotbee/internal/testkit/debian"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: go run ./scripts/bench/unpack PACKAGE GOARCH")
	}
	name, arch := os.Args[1], os.Args[2]
	folder, err := artifact.Cached("package-"+artifact.Digest(name, arch), func(folder string) error {
		archive, err := debian.Open(debian.Own, arch)
		if err != nil {
			return err
		}
		return archive.UnpackWithDependencies(folder, name)
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(folder)
}
