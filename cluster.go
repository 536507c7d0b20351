package cked

import "encoding/json"

// Cluster is the desired state that cluster.yml declares. Its fields are in the order of the file.
type Cluster struct {
	Name string `json:"name,omitempty"`
	// NodeSelector is a label selector for the Nodes that cked manages. Empty selects all.
	NodeSelector      string `json:"node_selector,omitempty"`
	TaintControlPlane bool   `json:"taint_control_plane,omitempty"`
	// Nodes is nil when membership is not managed. It is never empty.
	Nodes        []Node       `json:"nodes,omitempty"`
	NodeRules    []NodeRule   `json:"node_rules,omitempty"`
	Decommission Decommission `json:"decommission,omitzero"`
	Provider     *Provider    `json:"provider,omitempty"`
	Sabakan      Sabakan      `json:"sabakan,omitzero"`
	Reboot       Reboot       `json:"reboot,omitzero"`
	Repair       Repair       `json:"repair,omitzero"`
	// Procedures are what a maintenance can run, by name.
	Procedures map[string]Procedure `json:"procedures,omitempty"`
	Triggers   []Trigger            `json:"triggers,omitempty"`
	// Notify lists where notifications go.
	Notify []Receiver `json:"notify,omitempty"`
	Installer
}

// Installer holds the fields with which CKE installs Kubernetes. They are kept and not acted on.
type Installer struct {
	ControlPlaneTolerations []string        `json:"control_plane_tolerations,omitempty"`
	ServiceSubnet           string          `json:"service_subnet,omitempty"`
	DNSServers              []string        `json:"dns_servers,omitempty"`
	DNSService              string          `json:"dns_service,omitempty"`
	TrustedRESTMappings     json.RawMessage `json:"trusted_rest_mappings,omitempty"`
	Options                 json.RawMessage `json:"options,omitempty"`
}

// Provider is a program that reports on the machines behind the Nodes.
type Provider struct {
	Command CommandLine `json:"command"`
	// Interval is the time between two runs. Zero means one minute.
	Interval Duration `json:"interval,omitzero"`
}

// Sabakan holds the settings of the sabakan integration.
type Sabakan struct {
	// WriteBack sets a machine's state in sabakan as its decommission starts and ends.
	WriteBack bool `json:"write_back,omitempty"`
	// SpareNodeTaintKey is for CKE's installer. It is kept and not acted on.
	SpareNodeTaintKey string `json:"spare_node_taint_key,omitempty"`
}

// DefaultCluster returns the settings that apply when no file has been set.
func DefaultCluster() *Cluster {
	return &Cluster{Decommission: defaultDecommission()}
}

// Node is one listed machine. It is matched by Hostname if that is set, else by Address.
type Node struct {
	Address  string `json:"address,omitempty"`
	Hostname string `json:"hostname,omitempty"`
	// User is for CKE's installer. It is kept and not acted on.
	User         string `json:"user,omitempty"`
	ControlPlane bool   `json:"control_plane,omitempty"`
	Attributes
}

// TemplateRoleLabel is the label by which a worker of a sabakan template chooses its machines.
const TemplateRoleLabel = "cke.cybozu.com/role"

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
