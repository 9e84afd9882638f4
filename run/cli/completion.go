package cli

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/internal/codec"
)

var completionScripts = map[string]func(root *cobra.Command, w io.Writer) error{
	"bash":       func(root *cobra.Command, w io.Writer) error { return root.GenBashCompletionV2(w, true) },
	"fish":       func(root *cobra.Command, w io.Writer) error { return root.GenFishCompletion(w, true) },
	"powershell": (*cobra.Command).GenPowerShellCompletionWithDesc,
	"zsh":        (*cobra.Command).GenZshCompletion,
}

func completionCommand() *cobra.Command {
	shells := slices.Sorted(maps.Keys(completionScripts))
	return &cobra.Command{
		Use:   "completion " + strings.Join(shells, "|"),
		Short: "Print the script that completes commands, files, flags and --set keys in a shell",
		Long: `Add one of these lines to the shell's start-up file:

  ~/.bashrc, with the package bash-completion   source <(argali completion bash)
  ~/.zshrc, after compinit                      source <(argali completion zsh)
  ~/.config/fish/config.fish                    argali completion fish | source
  $PROFILE, in PowerShell                       argali completion powershell | Out-String | Invoke-Expression`,
		Args:              takes,
		ValidArgsFunction: inOrder(words(shells...)),
		RunE: func(c *cobra.Command, args []string) error {
			write := completionScripts[args[0]]
			if write == nil {
				return misusef("unknown shell %q%s", args[0], codec.Suggest(args[0], shells))
			}
			// The script is for this program, which may have layers and a name of its own.
			c.Root().Use = strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
			return write(c.Root(), c.OutOrStdout())
		},
	}
}
