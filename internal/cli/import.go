package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/rules/declare"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/rules/roster"
)

func (a *app) clusterImportCommand() *cobra.Command {
	var sealer string
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Print a cluster.yml that describes the live cluster; nothing is stored",
		Example: `  ckecli cluster import > cluster.yml
  ckecli cluster import --clusterfile Clusterfile > cluster.yml`,
		Args: exactly(0),
	}
	cmd.Flags().StringVar(&sealer, "clusterfile", "", "describe this sealer Clusterfile instead")
	cmd.RunE = a.unopened(func(s *session, _ []string) (err error) {
		var c *cked.Cluster
		if cmd.Flags().Changed("clusterfile") {
			c, err = s.readCluster(sealer, clusterfile.Parser.Sealer)
		} else {
			c, err = importCluster(s)
		}
		if err != nil {
			return err
		}
		return printCluster(s, c)
	})
	return cmd
}

// importCluster returns the stored settings with a list of the Nodes that are there to stay.
func importCluster(s *session) (*cked.Cluster, error) {
	if err := s.openOrAssume(); err != nil {
		return nil, err
	}
	view, err := s.view(false)
	if err != nil {
		return nil, err
	}
	c := *s.state.Cluster
	r := roster.New(view, &c)
	c.Nodes = nil
	latest := s.state.Latest(cked.Decommissions)
	for _, node := range r.Managed {
		// Listing it would cancel its entry, or let it rejoin.
		if e := latest[node.Name]; e != nil && e.Machine.Runs(node) && (e.Retired() || requests.Approvable(e) && e.Status != cked.Held) {
			fmt.Fprintf(s.err, "%s is left out: its decommission is %s.\n", node.Name, standing(e))
			continue
		}
		// What has been declared of a node stays as it was written.
		if stored := r.Listed[node.Name]; stored != nil {
			c.Nodes = append(c.Nodes, *stored)
			continue
		}
		listed := cked.Node{Hostname: node.Name, ControlPlane: cked.HasAPIServerRole(node), Attributes: declare.Describe(node)}
		if addresses := cked.AddressesOf(node); len(addresses) > 0 && len(r.Find(addresses[0])) == 1 {
			// One that cannot be written down is not needed to find the node.
			listed.Address, _ = cked.ParseAddress(addresses[0])
		}
		for _, taint := range listed.Taints {
			if taint.Effect == corev1.TaintEffectNoExecute {
				fmt.Fprintf(s.err, "%s has the taint %s. If a controller is to take it off, delete it from this file.\n", node.Name, taint)
			}
		}
		c.Nodes = append(c.Nodes, listed)
	}
	if len(c.Nodes) == 0 {
		return nil, errors.New("the cluster has no managed Node to list; check --context, and node_selector")
	}
	return &c, c.Validate()
}
