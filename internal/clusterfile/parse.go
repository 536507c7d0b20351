// Package clusterfile reads and writes the forms that a cked.Cluster takes outside the program:
// cluster.yml, the values stored in etcd, sealer's Clusterfile, and lists of node names.
package clusterfile

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
)

// Parser reads the files that describe a cluster. Its zero value refuses unknown keys.
type Parser struct {
	// OnUnknownKeys, if set, lets a file have unknown keys. They are left out, and it is called with
	// a warning that has a line for each.
	OnUnknownKeys func(warning string)
}

// Parse reads a cluster.yml with the zero Parser.
func Parse(name string, data []byte) (*cked.Cluster, error) { return Parser{}.Cluster(name, data) }

// Cluster reads a cluster.yml, fills in the defaults and validates it. The error has a line for
// each problem, which starts with name.
func (p Parser) Cluster(name string, data []byte) (*cked.Cluster, error) {
	return p.parse(name, data, (*cked.Cluster).Validate)
}

// Template is Cluster for a sabakan template, whose nodes have no addresses.
func (p Parser) Template(name string, data []byte) (*cked.Cluster, error) {
	return p.parse(name, data, (*cked.Cluster).ValidateTemplate)
}

func (p Parser) newWalker(name string) *walker {
	w := newWalker(name)
	if p.OnUnknownKeys != nil {
		w.leftOut = newReport(name)
		w.leftOut.shown = bounded.ProblemsShown
	}
	return w
}

// conclude warns of the keys that were left out, and returns c unless there were problems.
func (p Parser) conclude(w *walker, c *cked.Cluster) (*cked.Cluster, error) {
	if w.leftOut != nil && len(w.leftOut.problems) > 0 {
		p.OnUnknownKeys(w.leftOut.err().Error())
	}
	if err := w.err(); err != nil {
		return nil, err
	}
	return c, nil
}

func (p Parser) parse(name string, data []byte, validate func(*cked.Cluster) error) (*cked.Cluster, error) {
	docs, err := documents(name, data)
	switch {
	case err != nil:
		return nil, err
	case len(docs) > 1:
		return nil, fmt.Errorf("%s:%d: a second YAML document starts here; keep one, or remove the --- between them", name, docs[1].Line)
	case len(docs) == 0 || docs[0].Kind == yaml.MappingNode && len(docs[0].Content) == 0:
		return nil, fmt.Errorf("%s: the file is empty; ckecli cluster import prints one to start from", name)
	}
	w := p.newWalker(name)
	c := cked.DefaultCluster()
	w.read(docs[0], c)
	// A file that was cut short after "nodes:" must not pass for one that manages no membership.
	if _, given := w.lines["nodes"]; given && c.Nodes == nil {
		c.Nodes = []cked.Node{}
	}
	if !w.flooded() {
		canonicalize(c.Nodes)
		w.addInvalid(validate(c))
	}
	return p.conclude(w, c)
}

// canonicalize rewrites the names and addresses that are valid. Validation reports the others.
func canonicalize(nodes []cked.Node) {
	for i := range nodes {
		n := &nodes[i]
		if address, err := cked.ParseAddress(n.Address); err == nil {
			n.Address = address
		}
		if hostname, err := cked.ParseHostname(n.Hostname); err == nil {
			n.Hostname = hostname
		}
	}
}

// lookup returns the value of a key among pairs, or nil.
func lookup(pairs []pair, key string) *yaml.Node {
	for _, p := range pairs {
		if p.key.Value == key {
			return p.value
		}
	}
	return nil
}
