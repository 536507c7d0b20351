package clusterfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// policy is the value of the key "policy": all that CKE's client would drop from "cluster".
type policy struct {
	NodeSelector string                    `json:"node_selector,omitempty"`
	Nodes        map[string]nodePolicy     `json:"nodes,omitempty"`
	NodeRules    []cked.NodeRule           `json:"node_rules,omitempty"`
	Triggers     []cked.Trigger            `json:"triggers,omitempty"`
	Notify       []cked.Receiver           `json:"notify,omitempty"`
	Decommission cked.Decommission         `json:"decommission"`
	Provider     *cked.Provider            `json:"provider,omitempty"`
	Procedures   map[string]cked.Procedure `json:"procedures,omitempty"`
	Sabakan      struct {
		WriteBack bool `json:"write_back,omitempty"`
	} `json:"sabakan,omitzero"`
	Reboot struct {
		RestartOnDeleteDaemonSets bool          `json:"restart_on_delete_daemonsets,omitempty"`
		ReturnTimeout             cked.Duration `json:"return_timeout,omitzero"`
	} `json:"reboot,omitzero"`
	// WipingCommands are those of the repair steps with destroys_data. "cluster" has the flag too, until CKE's client drops it.
	WipingCommands []cked.CommandLine `json:"wiping_commands,omitempty"`
}

// policyPaths are the fields of a Cluster that policy holds whole.
var policyPaths = []string{
	"node_selector", "node_rules", "triggers", "notify", "decommission", "provider", "procedures", "sabakan.write_back",
	"reboot.restart_on_delete_daemonsets", "reboot.return_timeout",
}

// nodePolicy is what CKE lacks of one node. It is filed under the node's policyKey.
type nodePolicy struct {
	Unschedulable *bool     `json:"unschedulable,omitempty"`
	RemoveTaints  []removal `json:"remove_taints,omitempty"`
}

// removal is a taint to take away. In "cluster", CKE's client would turn it into one to add.
type removal struct {
	Key    string             `json:"key"`
	Effect corev1.TaintEffect `json:"effect,omitempty"`
	// Index is its place among the node's taints.
	Index int `json:"index,omitempty"`
}

// policyKey names a node by what outlasts a reordering of the list. A template's nodes have only roles.
func policyKey(n cked.Node) string {
	role := "role=" + n.Labels[cked.TemplateRoleLabel]
	if n.ControlPlane {
		role = "control_plane"
	}
	return cmp.Or(n.Hostname, n.Address, role)
}

// Encode returns the values of the etcd keys "cluster" and "policy" for a cluster or a template.
// Equal clusters give equal bytes. It refuses what could not be decoded again.
func Encode(c *cked.Cluster) (cluster, policy []byte, err error) {
	if err := c.Validate(); err != nil && c.ValidateTemplate() != nil {
		return nil, nil, err
	}
	shared, own := split(*c)
	if cluster, err = json.Marshal(shared); err != nil {
		return nil, nil, err
	}
	if policy, err = json.Marshal(own); err != nil {
		return nil, nil, err
	}
	return cluster, policy, nil
}

// split moves what CKE lacks out of c.
func split(c cked.Cluster) (cked.Cluster, policy) {
	p := policy{Nodes: map[string]nodePolicy{}, WipingCommands: wipingCommands(&c)}
	p.swap(&c)
	c.Nodes = slices.Clone(c.Nodes)
	canonicalize(c.Nodes)
	for i := range c.Nodes {
		n := &c.Nodes[i]
		own, declared := nodePolicy{Unschedulable: n.Unschedulable}, n.Taints
		n.Unschedulable, n.Taints = nil, nil
		for j, t := range declared {
			if t.Remove {
				own.RemoveTaints = append(own.RemoveTaints, removal{Key: t.Key, Effect: t.Effect, Index: j})
			} else {
				n.Taints = append(n.Taints, t)
			}
		}
		if own.Unschedulable != nil || own.RemoveTaints != nil {
			p.Nodes[policyKey(*n)] = own
		}
	}
	return c, p
}

// join undoes split. Whatever "cluster" says of a node was written no earlier than the policy,
// and so wins. The policy of a node that is no longer listed is ignored.
func join(c *cked.Cluster, p policy) {
	p.swap(c)
	if wipingCommands(c) == nil {
		for _, step := range repairSteps(c) {
			step.DestroysData = slices.ContainsFunc(p.WipingCommands, func(wipe cked.CommandLine) bool { return slices.Equal(wipe, step.RepairCommand) })
		}
	}
	for i := range c.Nodes {
		n := &c.Nodes[i]
		own, ok := p.Nodes[policyKey(*n)]
		if !ok {
			own = p.Nodes[n.Address]
		}
		n.Unschedulable = cmp.Or(n.Unschedulable, own.Unschedulable)
		for _, r := range own.RemoveTaints {
			if t := (cked.Taint{Key: r.Key, Effect: r.Effect, Remove: true}); !slices.ContainsFunc(n.Taints, t.Overlaps) {
				n.Taints = slices.Insert(n.Taints, min(max(r.Index, 0), len(n.Taints)), t)
			}
		}
	}
}

// swap exchanges the fields named by policyPaths.
func (p *policy) swap(c *cked.Cluster) {
	p.NodeSelector, c.NodeSelector = c.NodeSelector, p.NodeSelector
	p.NodeRules, c.NodeRules = c.NodeRules, p.NodeRules
	p.Triggers, c.Triggers = c.Triggers, p.Triggers
	p.Notify, c.Notify = c.Notify, p.Notify
	p.Decommission, c.Decommission = c.Decommission, p.Decommission
	p.Provider, c.Provider = c.Provider, p.Provider
	p.Procedures, c.Procedures = c.Procedures, p.Procedures
	p.Sabakan.WriteBack, c.Sabakan.WriteBack = c.Sabakan.WriteBack, p.Sabakan.WriteBack
	p.Reboot.RestartOnDeleteDaemonSets, c.Reboot.RestartOnDeleteDaemonSets = c.Reboot.RestartOnDeleteDaemonSets, p.Reboot.RestartOnDeleteDaemonSets
	p.Reboot.ReturnTimeout, c.Reboot.ReturnTimeout = c.Reboot.ReturnTimeout, p.Reboot.ReturnTimeout
}

func repairSteps(c *cked.Cluster) (steps []*cked.RepairStep) {
	for _, procedure := range c.Repair.RepairProcedures {
		for _, operation := range procedure.RepairOperations {
			for i := range operation.RepairSteps {
				steps = append(steps, &operation.RepairSteps[i])
			}
		}
	}
	return steps
}

func wipingCommands(c *cked.Cluster) (commands []cked.CommandLine) {
	for _, step := range repairSteps(c) {
		if step.DestroysData {
			commands = append(commands, step.RepairCommand)
		}
	}
	return commands
}

// Decode reads and validates the values of the etcd keys "cluster" and "policy". Nil stands for
// a key that does not exist; a value that is empty and not nil is invalid.
func Decode(cluster, policy []byte) (*cked.Cluster, error) {
	return decode("cluster", cluster, policy, (*cked.Cluster).Validate)
}

// DecodeTemplate is Decode for a sabakan template.
func DecodeTemplate(cluster, policy []byte) (*cked.Cluster, error) {
	return decode("template", cluster, policy, (*cked.Cluster).ValidateTemplate)
}

func decode(name string, clusterData, policyData []byte, validate func(*cked.Cluster) error) (*cked.Cluster, error) {
	c := cked.DefaultCluster()
	p := policy{Decommission: c.Decommission}
	clusterReport, clusterErr := readStored(name, clusterData, c)
	policyReport, policyErr := readStored("policy", policyData, &p)
	if err := errors.Join(clusterErr, policyErr); err != nil {
		return nil, err
	}
	canonicalize(c.Nodes)
	if policyData != nil {
		for _, path := range policyPaths {
			if _, ok := clusterReport.lines[path]; ok {
				clusterReport.add(0, path, "this belongs in the key policy, which exists; store the file with ckecli instead")
			}
		}
		join(c, p)
	}
	for _, e := range fieldErrors(validate(c)) {
		r := clusterReport
		if policyData != nil && slices.ContainsFunc(policyPaths, func(p string) bool { return strings.HasPrefix(e.Path, p) }) {
			r = policyReport
		}
		r.addInvalid(cked.FieldErrors{e})
	}
	if err := errors.Join(clusterReport.err(), policyReport.err()); err != nil {
		return nil, err
	}
	return c, nil
}

// readStored fills target from a stored value. It takes only JSON, which cannot be cut short unnoticed.
func readStored(name string, data []byte, target any) (*report, error) {
	w := newWalker(name)
	w.stored = true
	if data == nil {
		return w.report, nil
	}
	if !json.Valid(data) {
		return nil, fmt.Errorf("%s: the stored value is not JSON; store the file again with ckecli", name)
	}
	doc, err := jsonTree(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	w.read(doc, target)
	// CKE's client writes null for a file with no nodes key, so only [] is an empty list.
	if c, ok := target.(*cked.Cluster); ok && c.Nodes == nil {
		if nodes := lookup(w.pairs(doc, ""), "nodes"); nodes != nil && !isNull(nodes) {
			c.Nodes = []cked.Node{}
		}
	}
	return w.report, nil
}
