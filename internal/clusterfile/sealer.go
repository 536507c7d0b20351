package clusterfile

import (
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
)

// sealerHost is an item of a Clusterfile's spec.hosts.
type sealerHost struct {
	IPs    []string          `json:"ips"`
	Roles  []string          `json:"roles"`
	Labels map[string]string `json:"labels"`
	Taints []cked.Taint      `json:"taints"`
	// These hold secrets, so they are never read, not even to be quoted in an error.
	SSH skipped `json:"ssh"`
	Env skipped `json:"env"`
}

var oldSealerPattern = regexp.MustCompile(`/v1(alpha1)?$`)

// valuesPerNode keeps a Clusterfile to as many nodes as a list may have.
var valuesPerNode = bounded.Document.Values / bounded.MaxItems

// Sealer returns the cluster that a sealer Clusterfile describes: its name, and a node for
// each of its hosts' addresses. Nothing else is copied.
func (p Parser) Sealer(name string, data []byte) (*cked.Cluster, error) {
	docs, err := documents(name, data)
	if err != nil {
		return nil, err
	}
	w := p.newWalker(name)
	var top []pair
	for _, doc := range docs {
		if doc.Kind != yaml.MappingNode {
			continue
		}
		pairs := w.pairs(doc, "")
		if kind := lookup(pairs, "kind"); kind == nil || kind.Value != "Cluster" {
			continue
		}
		if top != nil {
			return nil, fmt.Errorf("%s:%d: a second document of kind Cluster starts here; keep one", name, doc.Line)
		}
		top, w.lines[""] = pairs, doc.Line
	}
	if top == nil {
		return nil, fmt.Errorf("%s: no document has kind: Cluster; give the Clusterfile that sealer apply takes", name)
	}

	c := cked.DefaultCluster()
	var hosts []sealerHost
	w.pick(top, "metadata", "name", &c.Name)
	w.pick(top, "spec", "hosts", &hosts)
	if version := lookup(top, "apiVersion"); len(hosts) == 0 && version != nil && oldSealerPattern.MatchString(version.Value) {
		return nil, fmt.Errorf("%s:%d: %.60s is sealer's old format, with spec.masters and spec.nodes; rewrite it as sealer.io/v2 with spec.hosts, "+
			"or leave out --clusterfile to describe the live cluster", name, version.Line, version.Value)
	}
	var origins []sealerOrigin
	values := 0
	for i, host := range hosts {
		path := itemPath("spec.hosts", i)
		if len(host.IPs) == 0 {
			w.addInvalid(cked.FieldErrors{{Path: path + ".ips", Message: "the host has no address; list at least one"}})
		}
		// Each address gets a copy of its host's labels and taints.
		values += len(host.IPs) * (valuesPerNode + len(host.Labels) + len(host.Taints))
		if err := bounded.Document.CheckValues(values); err != nil {
			return nil, TooLarge(name, err)
		}
		for j, ip := range host.IPs {
			c.Nodes = append(c.Nodes, host.node(ip))
			origins = append(origins, sealerOrigin{host: path, ip: itemPath(path+".ips", j)})
		}
	}
	if len(hosts) == 0 {
		w.addInvalid(cked.FieldErrors{{Path: "spec.hosts", Message: "there are no hosts; list them with their ips and roles"}})
	}
	canonicalize(c.Nodes)
	w.addInvalid(inSealerTerms(fieldErrors(c.Validate()), origins))
	return p.conclude(w, c)
}

// pick fills target from one key of a section, and leaves the section's other keys unread.
func (w *walker) pick(top []pair, section, key string, target any) {
	if n := lookup(top, section); n != nil && !isNull(n) {
		if n = lookup(w.pairs(n, section), key); n != nil && !isNull(n) {
			w.value(n, fieldPath(section, key), reflect.ValueOf(target).Elem())
		}
	}
}

func (h sealerHost) node(ip string) cked.Node {
	if withSSHPort, err := netip.ParseAddrPort(ip); err == nil {
		ip = withSSHPort.Addr().String()
	}
	return cked.Node{
		Address:      ip,
		ControlPlane: slices.ContainsFunc(h.Roles, func(role string) bool { return strings.EqualFold(role, "master") }),
		Attributes:   cked.Attributes{Labels: maps.Clone(h.Labels), Taints: slices.Clone(h.Taints)},
	}
}

// sealerOrigin holds the paths in a Clusterfile from which a node came.
type sealerOrigin struct{ host, ip string }

var nodePathPattern = regexp.MustCompile(`nodes\[\d+\]`)

// inSealerTerms rewrites errors about nodes to name the Clusterfile's own fields.
func inSealerTerms(errs cked.FieldErrors, origins []sealerOrigin) cked.FieldErrors {
	byNode := make(map[string]sealerOrigin, len(origins))
	for i, origin := range origins {
		byNode[itemPath("nodes", i)] = origin
	}
	for i, e := range errs {
		node, rest, _ := strings.Cut(e.Path, ".")
		errs[i].Path = byNode[node].host + "." + rest
		if rest == "" || rest == "address" {
			errs[i].Path = byNode[node].ip
		}
		errs[i].Message = nodePathPattern.ReplaceAllStringFunc(e.Message, func(node string) string { return byNode[node].ip })
	}
	return errs
}
