package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeRequest asks cked to decommission a node, to reboot it, or to take it out for maintenance.
// It acts once, on the Node that had the name when cked first saw the request. Deleting it, or
// setting spec.ended, cancels the work or ends the maintenance.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,path=noderequests
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name=Action,type=string,JSONPath=`.spec.action`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Waiting On,type=string,JSONPath=`.status.waitingOn`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Result,type=string,JSONPath=`.status.result`,priority=1
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.spec.reason`,priority=1
type NodeRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what is asked for. Only approved, allow, poweredOff and ended may change later.
	Spec NodeRequestSpec `json:"spec"`
	// Status is what has come of the request. The cked server writes it.
	// +optional
	Status NodeRequestStatus `json:"status,omitzero"`
}

// NodeRequestList is a list of NodeRequests.
//
// +kubebuilder:object:root=true
type NodeRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeRequest `json:"items"`
}

// Action is what a request has done to its node.
//
// +kubebuilder:validation:Enum=Decommission;Reboot;Maintenance
type Action string

// The actions. In lower case, each is the name of its queue.
const (
	Decommission Action = "Decommission"
	Reboot       Action = "Reboot"
	Maintenance  Action = "Maintenance"
)

// Waiver is the reason of a blocker that an administrator may waive.
//
// +kubebuilder:validation:Enum=budget;window;alert;unhealthy-cluster;control-plane;quorum;capacity;local-volume;bare-pod;empty-dir;do-not-disrupt;job;pod-returns;recovery;volume;address;node-not-working
type Waiver string

// NodeRequestSpec is what is asked for.
//
// +kubebuilder:validation:XValidation:rule="self.action == 'Maintenance' || !has(self.procedure)",message="procedure is only for the action Maintenance"
// +kubebuilder:validation:XValidation:rule="has(self.procedure) || !has(self.params)",message="params are for a procedure; name one"
// +kubebuilder:validation:XValidation:rule="self.action == 'Decommission' || !has(self.keepNode) || !self.keepNode",message="keepNode is only for the action Decommission"
// +kubebuilder:validation:XValidation:rule="self.action != 'Decommission' || !has(self.allow) || !('quorum' in self.allow)",message="nothing waives quorum for a decommission, because the member would not come back"
type NodeRequestSpec struct {
	// NodeName is the name of the Node. It cannot be changed.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="nodeName cannot be changed; make another request"
	NodeName string `json:"nodeName"`
	// Action is what follows the drain. Decommission deletes the Node, Reboot runs the reboot command,
	// and Maintenance runs the procedure, or else keeps the node out until the request ends. It cannot be changed.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="action cannot be changed; make another request"
	Action Action `json:"action"`
	// Procedure names a procedure of cluster.yml, which a Maintenance runs on the drained node.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Procedure string `json:"procedure,omitempty"`
	// Params reach the procedure as environment variables: kernel-version becomes CKED_PARAM_KERNEL_VERSION.
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(key, key.matches('^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$'))",message="a parameter's name takes up to 63 letters, digits, dashes and underscores"
	// +optional
	Params map[string]string `json:"params,omitempty"`
	// Reason says why, for the people who come across the node or its history.
	// +kubebuilder:validation:MaxLength=1000
	// +optional
	Reason string `json:"reason,omitempty"`
	// Batch is a name for several requests. A node that has been through a batch is not taken out for it again.
	// +kubebuilder:validation:MaxLength=1000
	// +optional
	Batch string `json:"batch,omitempty"`
	// NotBefore is when the drain may start at the earliest, such as 2030-01-31T22:00:00Z.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	// +optional
	NotBefore *metav1.Time `json:"notBefore,omitempty"`
	// Hold keeps the request from starting until approved is set.
	// +optional
	Hold bool `json:"hold,omitempty"`
	// Surge starts a replacement before each pod is evicted, wherever its workload allows that.
	// +optional
	Surge bool `json:"surge,omitempty"`
	// KeepNode makes a Decommission stop after the drain, and leave the Node cordoned.
	// +optional
	KeepNode bool `json:"keepNode,omitempty"`
	// Allow lists the reasons of the blockers to waive. A waiver is not taken back by removing it.
	// Only someone who may delete the Node may set it.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Allow []Waiver `json:"allow,omitempty"`
	// PoweredOff is your word that the machine is off, so that its pods and volumes may be released
	// without its kubelet. It is refused while the Node is Ready, and holds only until the Node is
	// Ready again. Only someone who may delete the Node may set it.
	// +optional
	PoweredOff bool `json:"poweredOff,omitempty"`
	// RequestedBy is the user who made the request, for the history. It must be that user's own name.
	// +kubebuilder:validation:MaxLength=1000
	// +optional
	RequestedBy string `json:"requestedBy,omitempty"`
	// Approved releases a request that is held by hold, by the mass guard, or for a procedure that
	// destroys data. Only someone who may delete the Node may set it.
	// +optional
	Approved bool `json:"approved,omitempty"`
	// Ended cancels the work, or ends the maintenance, and keeps the object. Clearing it starts nothing.
	// +optional
	Ended bool `json:"ended,omitempty"`
}
