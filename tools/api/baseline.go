package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const packageSuffix = ".x"

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// load returns the packages of a module that another module can import.
func load(dir string) (*apidiff.Module, error) {
	all, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, "./...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(all) > 0 || len(all) == 0 {
		return nil, errors.New("the module does not compile")
	}
	module := &apidiff.Module{Path: all[0].Module.Path}
	for _, p := range all {
		if p.Name != "main" && !isInternal(p.PkgPath) {
			module.Packages = append(module.Packages, p.Types)
		}
	}
	return module, nil
}

// writeBaseline writes the archive that `apidiff -m -w` does, less the positions, which hold the paths of one machine.
func writeBaseline(path string, module *apidiff.Module) error {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	entry, err := archive.Create("module")
	if err != nil {
		return err
	}
	if _, err := io.WriteString(entry, module.Path); err != nil {
		return err
	}
	for _, p := range module.Packages {
		if entry, err = archive.Create(p.Path() + packageSuffix); err != nil {
			return err
		}
		if err := gcexportdata.Write(entry, token.NewFileSet(), p); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}

func readBaseline(path string) (*apidiff.Module, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	module := new(apidiff.Module)
	for _, entry := range archive.File {
		contents, err := fs.ReadFile(archive, entry.Name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		name, isPackage := strings.CutSuffix(entry.Name, packageSuffix)
		if !isPackage {
			module.Path = string(contents)
			continue
		}
		p, err := gcexportdata.Read(bytes.NewReader(contents), token.NewFileSet(), map[string]*types.Package{}, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		module.Packages = append(module.Packages, p)
	}
	return module, nil
}
