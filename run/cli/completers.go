package cli

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/session"
)

func completeFlag(c *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := c.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err) // there is no such flag
	}
}

// inOrder completes each argument in its own way, and nothing after the last.
func inOrder(arguments ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(arguments) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return arguments[len(args)](c, args, typed)
	}
}

func words(all ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return continuing(typed, "", all), cobra.ShellCompDirectiveNoFileComp
	}
}

// continuing returns each word after lead, if that begins with what is typed.
func continuing(typed, lead string, all []string) (completions []string) {
	for _, word := range all {
		if strings.HasPrefix(lead+word, typed) && !slices.Contains(completions, lead+word) {
			completions = append(completions, lead+word)
		}
	}
	return completions
}

// files completes folders, and the files with one of the endings or, given none, all.
func files(endings ...string) cobra.CompletionFunc {
	if len(endings) == 0 {
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	}
	bare := make([]string, len(endings))
	for i, ending := range endings {
		bare[i] = strings.TrimPrefix(ending, ".")
	}
	return cobra.FixedCompletions(bare, cobra.ShellCompDirectiveFilterFileExt)
}

// dataFiles prefers the usual endings. A table may have any, so it offers all files where none of those fits.
func dataFiles(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	endings := append(slices.Sorted(maps.Keys(formatsByEnding)), ".txt", ".gz")
	folder, start := filepath.Split(typed)
	entries, _ := os.ReadDir(filepath.Join(folder, "."))
	if !slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return strings.HasPrefix(e.Name(), start) && slices.Contains(endings, extension(e.Name()))
	}) {
		endings = nil
	}
	return files(endings...)(c, args, typed)
}

// devices completes the last of a list of devices.
func devices(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	listed := typed[:strings.LastIndexByte(typed, ',')+1]
	var names []string
	for _, d := range distribute.Devices() {
		if !slices.Contains(strings.Split(listed, ","), d.Name) {
			names = append(names, d.Name)
		}
	}
	return continuing(typed, listed, names), cobra.ShellCompDirectiveNoFileComp
}

func opTypes(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, k := range session.Kernels() {
		names = append(names, k.Op)
	}
	return words(names...)(c, args, typed)
}
