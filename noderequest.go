package cked

import "k8s.io/apimachinery/pkg/types"

// FromNodeRequest is the source of an entry that lasts as long as one of its NodeRequests does.
const FromNodeRequest Source = "noderequest"

// RequestRef ties a NodeRequest to an entry, and remembers how much of it has been acted on.
type RequestRef struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
	// Generation is that of the spec which the entry has taken in.
	Generation int64 `json:"generation"`
	// Approved and PoweredOff are as that spec has them. Each acts only when it turns true.
	Approved   bool `json:"approved,omitempty"`
	PoweredOff bool `json:"powered_off,omitempty"`
	// Ended says that the request has been ended or deleted.
	Ended bool `json:"ended,omitempty"`
	// Refusal says why the latest change to the spec had no effect.
	Refusal string `json:"refusal,omitempty"`
}
