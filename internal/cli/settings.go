package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/clusterfile"
)

// settingsFile is the value of --cluster-file for a command that takes its settings for one run.
type settingsFile struct {
	path    string
	cluster *cked.Cluster
}

func (f *settingsFile) String() string { return f.path }
func (*settingsFile) Type() string     { return "file" }

func (f *settingsFile) Set(path string) error {
	if f.path = path; path == "" {
		return errors.New("give the path of a cluster.yml")
	}
	return nil
}

// settingsFlag gives a command --cluster-file. The file is read before the command starts, and the
// state of its session then has the file's settings in place of the stored ones.
func (a *app) settingsFlag(cmd *cobra.Command) {
	f := &a.settings
	cmd.Flags().Var(f, "cluster-file", "take the settings of this cluster.yml for this run, and store nothing; its nodes and node_rules are not used")
	AllowUnknownKeysFlag(cmd, &a.allowUnknownKeys)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if f.path == "" {
			return nil
		}
		data, name, err := clusterfile.Read(f.path, cmd.InOrStdin(), bounded.Document)
		if err != nil {
			return fmt.Errorf("%w; --cluster-file must name a cluster.yml that you can read", err)
		}
		f.cluster, err = a.parser(cmd.ErrOrStderr()).Cluster(name, data)
		return err
	}
}
