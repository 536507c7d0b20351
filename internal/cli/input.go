package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/clusterfile"
)

// inputFile is a file that a command has read.
type inputFile struct {
	path, name string
	data       []byte
}

// readFile returns a file, or standard input if path is -, and reads it only once. A command calls it
// before it opens the state: the file may be a pipe from a program that needs the same data directory.
func (s *session) readFile(path string, limit bounded.Limit) (data []byte, name string, err error) {
	if s.input == nil || s.input.path != path {
		if data, name, err = clusterfile.Read(path, s.in, limit); err != nil {
			return nil, name, err
		}
		s.input = &inputFile{path: path, name: name, data: data}
	}
	return s.input.data, s.input.name, nil
}

// readFileFlag reads the file of -f, if the command was given one.
func readFileFlag(s *session) (err error) {
	if flag := s.commandFlags.Lookup("file"); flag != nil && flag.Changed {
		_, _, err = s.readFile(flag.Value.String(), bounded.NodeObjects)
	}
	return err
}

// runOnFile is run for a command whose first argument is a file.
func (a *app) runOnFile(limit bounded.Limit, run func(s *session, args []string) error) runner {
	return a.unopened(func(s *session, args []string) error {
		if _, _, err := s.readFile(args[0], limit); err != nil {
			return err
		}
		if err := s.open(); err != nil {
			return err
		}
		return run(s, args)
	})
}

// AllowUnknownKeysFlag gives a command that reads a cluster.yml the flag --allow-unknown-keys.
func AllowUnknownKeysFlag(cmd *cobra.Command, allow *bool) {
	cmd.Flags().BoolVar(allow, "allow-unknown-keys", false, "warn of the file's unknown keys and leave them out, instead of refusing the file")
}

// withParserFlags returns a command with the flags that parser goes by.
func (a *app) withParserFlags(cmd *cobra.Command) *cobra.Command {
	AllowUnknownKeysFlag(cmd, &a.allowUnknownKeys)
	return cmd
}

// parser returns the one that the flags ask for.
func (a *app) parser(warnings io.Writer) (p clusterfile.Parser) {
	if a.allowUnknownKeys {
		p.OnUnknownKeys = func(warning string) { fmt.Fprintln(warnings, warning) }
	}
	return p
}
