// Package sabakan talks to Cybozu's sabakan, an inventory of bare-metal machines, and generates a
// cluster from its machines and a template.
package sabakan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
)

const (
	// keyPrefix starts the keys that CKE puts on a Node, and labelPrefix those of a machine's own labels.
	keyPrefix   = "cke.cybozu.com/"
	labelPrefix = "sabakan.cke.cybozu.com/"
)

// Standing is what the live cluster has at a machine's address. The zero value is no Node.
type Standing struct {
	Registered   bool
	ControlPlane bool
	// Retired says that the Node is of a machine that has been decommissioned.
	Retired bool
}

// Generate makes the cluster of a valid template and a reply. last are the Machines of the
// generation before: one that the reply lacks stays as it was for as long as it has a Node, so
// that a short reply takes nothing from any Node.
func Generate(template *cked.Cluster, reply, last []inventory.Machine, standing func(address string) Standing) (inventory.Generation, error) {
	if len(reply) == 0 {
		return inventory.Generation{}, errors.New("sabakan reports no machine; check `ckecli sabakan get-variables`")
	}
	g := inventory.Generation{Cluster: new(*template), Machines: withMissing(reply, last, standing)}
	g.Cluster.Nodes = nil
	for _, m := range g.Machines {
		s := standing(m.Address)
		// One that is leaving is listed only to keep its labels while it is drained.
		if m.State.Leaving() && (!s.Registered || s.Retired) {
			continue
		}
		if kind := kindOf(template, m.Role, s.ControlPlane); kind != nil {
			g.Cluster.Nodes = append(g.Cluster.Nodes, nodeOf(&g, *kind, m))
		}
	}
	if len(g.Cluster.Nodes) == 0 {
		return inventory.Generation{}, fmt.Errorf("no machine in service has a role that the template takes; check its %s labels", cked.TemplateRoleLabel)
	}
	return g, nil
}

func withMissing(reply, last []inventory.Machine, standing func(string) Standing) []inventory.Machine {
	serials, addresses := map[string]bool{}, map[string]bool{}
	for _, m := range reply {
		serials[m.Serial], addresses[m.Address] = true, true
	}
	machines := slices.Clone(reply)
	for _, m := range last {
		if !serials[m.Serial] && !addresses[m.Address] && standing(m.Address).Registered {
			m.Missing = true
			machines = append(machines, m)
		}
	}
	slices.SortFunc(machines, bySerial)
	return machines
}

// kindOf returns the node of the template that stands for a machine, or nil.
func kindOf(template *cked.Cluster, role string, controlPlane bool) *cked.Node {
	var anyRole *cked.Node
	for i := range template.Nodes {
		switch kind := &template.Nodes[i]; {
		case kind.ControlPlane != controlPlane:
		case controlPlane || kind.Labels[cked.TemplateRoleLabel] == role:
			return kind
		case kind.Labels[cked.TemplateRoleLabel] == "":
			anyRole = kind
		}
	}
	return anyRole
}

// nodeOf lays what sabakan knows of a machine over a node of the template.
func nodeOf(g *inventory.Generation, n cked.Node, m inventory.Machine) cked.Node {
	const month = "2006-01"
	n.Address = m.Address
	n.Labels = overlay(n.Labels, map[string]string{
		corev1.LabelTopologyZone:     "rack" + strconv.Itoa(m.Rack),
		keyPrefix + "register-month": m.RegisterAt.Format(month),
		keyPrefix + "retire-month":   m.RetireAt.Format(month),
		keyPrefix + "retire-year":    m.RetireAt.Format("2006"),
	})
	n.Annotations = overlay(n.Annotations, map[string]string{
		keyPrefix + "serial":        m.Serial,
		keyPrefix + "register-date": m.RegisterAt.Format(time.RFC3339),
		keyPrefix + "retire-date":   m.RetireAt.Format(time.RFC3339),
	})
	label := func(key, value string) {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			g.Skipped = append(g.Skipped, fmt.Sprintf("machine %.60s: Kubernetes would reject the label %.100q=%.80q; change it in sabakan", m.Serial, key, value))
			return
		}
		n.Labels[key] = value
	}
	label(keyPrefix+"rack", strconv.Itoa(m.Rack))
	label(keyPrefix+"index-in-rack", strconv.Itoa(m.IndexInRack))
	label(cked.TemplateRoleLabel, m.Role)
	label("node-role.kubernetes.io/"+m.Role, "true")
	for _, name := range slices.Sorted(maps.Keys(m.Labels)) {
		label(labelPrefix+name, m.Labels[name])
	}
	if m.State == inventory.Unreachable || m.State.Leaving() {
		// NoExecute, which CKE uses for a machine that is leaving, would bypass every budget.
		taint := cked.Taint{Key: keyPrefix + "state", Value: m.State.Lower(), Effect: corev1.TaintEffectNoSchedule}
		n.Taints = append(slices.DeleteFunc(slices.Clone(n.Taints), taint.Overlaps), taint)
	}
	return n
}

func overlay(under, over map[string]string) map[string]string {
	both := make(map[string]string, len(under)+len(over))
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}
