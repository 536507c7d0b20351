package cked

import corev1 "k8s.io/api/core/v1"

// Cluster is the desired state that cluster.yml declares.
type Cluster struct {
	Name string `json:"name"`
	// Nodes is nil when membership is not managed. It is never empty.
	Nodes             []Node `json:"nodes,omitempty"`
	TaintControlPlane bool   `json:"taint_control_plane,omitempty"`
	Reboot            Reboot `json:"reboot,omitzero"`
	Repair            Repair `json:"repair,omitzero"`

	// NodeSelector is a label selector for the Nodes that cked manages. Empty selects all.
	NodeSelector string       `json:"node_selector,omitempty"`
	NodeRules    []NodeRule   `json:"node_rules,omitempty"`
	Decommission Decommission `json:"decommission"`
	Provider     *Provider    `json:"provider,omitempty"`
	Sabakan      Sabakan      `json:"sabakan,omitzero"`
}

// Provider is a program that reports on the machines behind the Nodes.
type Provider struct {
	Command []string `json:"command"`
	// Interval is the time between two runs. Zero means one minute.
	Interval Duration `json:"interval,omitzero"`
}

// Sabakan holds the settings of the sabakan integration.
type Sabakan struct {
	// WriteBack sets a machine's state in sabakan as its decommission starts and ends.
	WriteBack bool `json:"write_back,omitempty"`
}

// DefaultCluster returns the settings that apply when no file has been set.
func DefaultCluster() *Cluster {
	return &Cluster{Decommission: defaultDecommission()}
}

// Node is one listed machine. It is matched by Hostname if that is set, else by Address.
type Node struct {
	Address      string `json:"address,omitempty"`
	Hostname     string `json:"hostname,omitempty"`
	ControlPlane bool   `json:"control_plane,omitempty"`
	Attributes
}

// NodeRule declares attributes for every Node that its label selector matches.
type NodeRule struct {
	Selector string `json:"selector"`
	Attributes
}

// Attributes are the parts of a Node that cked keeps as declared.
type Attributes struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Taints      []Taint           `json:"taints,omitempty"`
	// Unschedulable is nil to leave the Node as it is.
	Unschedulable *bool `json:"unschedulable,omitempty"`
}

// Taint declares a taint, which is identified by its key and effect, or the absence of one.
type Taint struct {
	Key    string             `json:"key"`
	Value  string             `json:"value,omitempty"`
	Effect corev1.TaintEffect `json:"effect,omitempty"`
	// Remove takes the taint away, whoever set it. With no Effect, it covers every effect.
	Remove bool `json:"remove,omitempty"`
}
