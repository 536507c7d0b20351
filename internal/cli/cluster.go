package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/storage"
)

func (a *app) clusterCommand() *cobra.Command {
	return group("cluster", "Declare the nodes, their attributes and the settings in cluster.yml",
		a.withParserFlags(a.clusterImportCommand()), a.withParserFlags(a.clusterSetCommand()), a.withParserFlags(a.clusterDiffCommand()),
		a.clusterGetCommand())
}

// readCluster reads a file with one of the methods of a clusterfile.Parser.
func (s *session) readCluster(path string, parse func(clusterfile.Parser, string, []byte) (*cked.Cluster, error)) (*cked.Cluster, error) {
	data, name, err := s.readFile(path, bounded.Document)
	if err != nil {
		return nil, err
	}
	return parse(s.parser(s.err), name, data)
}

// printCluster prints a file that `cluster set` takes.
func printCluster(s *session, c *cked.Cluster) error {
	if s.format == asJSON {
		return render(s, c, nil)
	}
	data, err := clusterfile.Marshal(c)
	if err == nil {
		_, err = s.out.Write(data)
	}
	return err
}

func (a *app) clusterGetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "get",
		Short:   "Print the stored cluster.yml, or the defaults if none is stored",
		Example: "  ckecli cluster get > cluster.yml",
		Args:    exactly(0),
		RunE: a.run(func(s *session, _ []string) error {
			if err := s.readable("cluster"); err != nil {
				return err
			}
			return printCluster(s, s.state.Cluster)
		}),
	}
}

// readable fails if a key's value is not, so that its defaults are not passed off as what is stored.
func (s *session) readable(key string) error {
	for _, problem := range s.state.Problems {
		if problem.Key == key {
			return fmt.Errorf("the stored value of %s is invalid: %s", key, problem.Message)
		}
	}
	return nil
}

func (a *app) clusterSetCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "set FILE",
		Short: "Store cluster.yml; the server applies it, and retires the nodes that were dropped from it",
		Example: `  ckecli cluster set cluster.yml
  generate-cluster | ckecli cluster set --yes -`,
		Args: exactly(1),
	}
	yesFlag(cmd, &yes)
	cmd.RunE = a.unopened(func(s *session, args []string) error {
		c, err := s.readCluster(args[0], clusterfile.Parser.Cluster)
		if err != nil {
			return err
		}
		if err := openOrCreate(s); err != nil {
			return err
		}
		return setCluster(s, c, yes)
	})
	return cmd
}

func setCluster(s *session, c *cked.Cluster, yes bool) error {
	if err := storage.CheckSettable(s.state); err != nil {
		return err
	}
	ask := !yes && s.interactive()
	d, err := compare(s, c, ask)
	if err == nil && !ask && len(d.Retired) > 0 {
		// For the plan, which only a file that retires nodes has.
		if whole, err := compare(s, c, true); err == nil {
			d = whole
		} else {
			fmt.Fprintf(s.err, "The plan cannot be shown: %v\n", err)
		}
	}
	switch {
	case err != nil:
		return err
	case d.stored:
		return render(s, d, func() { s.say("This is the stored file; nothing was changed.") })
	case ask && (len(d.Retired) > 0 || len(d.Dropped) > 0 || len(d.Nodes) > 0):
		d.print(s.prompter(), false)
		if err := s.confirm("Store this file?"); err != nil {
			return err
		}
	case !yes && d.Doubt(s.state, c) != "":
		return errors.New(d.Doubt(s.state, c) + "; check with `ckecli cluster diff` that it is whole, then pass --yes")
	case !s.structured():
		d.print(s.out, false)
	}
	err = s.store.SetCluster(s.ctx, authorOf(s), s.state, c)
	if errors.Is(err, cked.ErrChanged) {
		return errors.New("someone else stored a cluster.yml meanwhile, so this one was not stored; compare them with `ckecli cluster diff`, and set it again")
	}
	if err != nil {
		return err
	}
	s.warnIfLeaderless()
	return render(s, d, func() { s.say("Stored.") })
}
