package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A host's name reaches ssh and a shell, so it holds nothing that either would interpret.
var hostPattern = regexp.MustCompile(`^([A-Za-z0-9_][A-Za-z0-9_.-]*)(?::([1-9][0-9]{0,4}))?$`)

// seizedPattern matches what mpirun takes for its own even among a program's arguments.
var seizedPattern = regexp.MustCompile(`^(:|--?(g?mca|am|tune|(g?pmix|prte|o)mca))$`)

// arguments returns the whole command line of mpirun.
func (c Cluster) arguments(token string) ([]string, error) {
	hosts, workers, err := c.slots()
	if err != nil {
		return nil, err
	}
	command, err := c.command()
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return nil, err
	}
	mpirun := c.MPIRun
	if len(mpirun) == 0 {
		mpirun = []string{"mpirun"}
	}
	own := []string{"--host", strings.Join(hosts, ","), "-np", strconv.Itoa(workers), "--wdir", dir, "-x", tokenVariable + "=" + token}
	return slices.Concat(mpirun, own, command), nil
}

func (c Cluster) slots() (hosts []string, workers int, err error) {
	if len(c.Hosts) == 0 {
		return nil, 0, errors.New(`no hosts are named; "localhost:2" would be two workers on this machine`)
	}
	for _, host := range c.Hosts {
		parts := hostPattern.FindStringSubmatch(host)
		if parts == nil {
			return nil, 0, fmt.Errorf(`%q is no host: give a name or an IPv4 address, and for several workers their number, as in "node1:4"`, host)
		}
		count, err := strconv.Atoi(parts[2])
		if err != nil {
			count = 1
		}
		hosts, workers = append(hosts, fmt.Sprintf("%s:%d", parts[1], count)), workers+count
	}
	return hosts, workers, nil
}

func (c Cluster) command() ([]string, error) {
	command := c.Command
	if len(command) == 0 {
		program, err := os.Executable()
		if err != nil {
			return nil, err
		}
		command = slices.Concat([]string{program}, os.Args[1:])
	}
	if command[0] == "" || command[0][0] == '-' {
		return nil, fmt.Errorf("%q is no program for the workers; give its path", command[0])
	}
	if at := slices.IndexFunc(command, seizedPattern.MatchString); at >= 0 {
		return nil, fmt.Errorf("the workers cannot be given the argument %q, which mpirun would take for its own", command[at])
	}
	return command, nil
}
