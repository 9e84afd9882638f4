// Package dynlib finds and opens NVIDIA's libraries at run time, so that a binary links the driver alone.
package dynlib

import (
	"path/filepath"
	"slices"
)

// Candidates returns the files of this name in the places that the system's loader does not search:
// CUDA toolkits, conda environments, and the NVIDIA wheels in Python's site-packages.
func Candidates(name string, getenv func(string) string) []string {
	var roots, packages []string
	for _, variable := range []string{"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"} {
		if root := getenv(variable); root != "" {
			roots = append(roots, root)
		}
	}
	// A Python on the path keeps its packages beside its own folder.
	for _, folder := range absolute(getenv("PATH")) {
		roots = append(roots, filepath.Dir(folder))
	}
	if home := getenv("HOME"); home != "" {
		roots = append(roots, filepath.Join(home, ".local"))
	}
	roots = append(roots, "/usr/local/cuda", "/opt/cuda", "/usr/local", "/usr", "/opt/conda")

	var patterns []string
	for _, root := range roots {
		patterns = append(patterns, root+"/lib64", root+"/lib", root+"/targets/*/lib")
		packages = append(packages, root+"/lib/python3*/*-packages", root+"/lib64/python3*/*-packages")
	}
	for _, folder := range slices.Concat(absolute(getenv("PYTHONPATH")), packages) {
		patterns = append(patterns, folder+"/nvidia/*/lib")
	}
	var files []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(pattern, name)) // a malformed pattern matches nothing
		for _, file := range matches {
			if !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// absolute splits a list of folders. It drops relative ones: no code is loaded from the working directory.
func absolute(list string) []string {
	return slices.DeleteFunc(filepath.SplitList(list), func(folder string) bool { return !filepath.IsAbs(folder) })
}
