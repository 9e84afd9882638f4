// Api compares the library's public API with the recorded one, by apidiff's rules. From the root of the repository:
//
//	go run -C tools ./api            fails on any difference
//	go run -C tools ./api -update    records additions; a change that would break a program is still refused
package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"strings"
)

const baselinePath = "api/baseline.zip"

func main() {
	update := flag.Bool("update", false, "record additions in the baseline")
	flag.Parse()
	log.SetFlags(0)
	if err := check("..", baselinePath, *update); err != nil {
		log.Fatal(err)
	}
}

func check(moduleDir, baseline string, update bool) error {
	current, err := load(moduleDir)
	if err != nil {
		return err
	}
	recorded, err := readBaseline(baseline)
	if errors.Is(err, fs.ErrNotExist) && update {
		return writeBaseline(baseline, current)
	} else if err != nil {
		return err
	}
	breaks, additions := compare(recorded, current)
	switch {
	case len(breaks) > 0:
		return fmt.Errorf("these changes would break programs written against a release:\n  %s", strings.Join(breaks, "\n  "))
	case len(additions) == 0:
		return nil
	case update:
		return writeBaseline(baseline, current)
	}
	return fmt.Errorf("these additions are not recorded; if they are to be kept for ever, run `go run -C tools ./api -update`:\n  %s",
		strings.Join(additions, "\n  "))
}
