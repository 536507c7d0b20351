// Package inventory models what sabakan and the provider say about machines.
package inventory

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cked/cked"
)

// Machine is what cked uses of sabakan's record of a machine.
type Machine struct {
	Serial string `json:"serial"`
	// Address is its first IPv4 address.
	Address     string            `json:"address"`
	Role        string            `json:"role"`
	Rack        int               `json:"rack"`
	IndexInRack int               `json:"index_in_rack"`
	Labels      map[string]string `json:"labels,omitempty"`
	RegisterAt  time.Time         `json:"register_date"`
	RetireAt    time.Time         `json:"retire_date"`
	BMCType     string            `json:"bmc_type"`
	State       State             `json:"state"`
	// Missing says that sabakan no longer reports the machine, and that this is its last record.
	Missing bool `json:"missing,omitempty"`
	// InState is how long it had been in its state. It grows with every reply, so it is not stored.
	InState time.Duration `json:"-"`
}

// InService reports whether sabakan reports the machine, and has no plan to retire it.
func (m *Machine) InService() bool { return !m.Missing && !m.State.Leaving() }

// State is where a machine stands in its life.
type State string

// The states.
const (
	Uninitialized State = "UNINITIALIZED"
	Healthy       State = "HEALTHY"
	Unhealthy     State = "UNHEALTHY"
	Unreachable   State = "UNREACHABLE"
	Updating      State = "UPDATING"
	Retiring      State = "RETIRING"
	Retired       State = "RETIRED"
)

// Leaving reports whether a machine in this state is to be out of the cluster.
func (s State) Leaving() bool { return s == Retiring || s == Retired }

// Lower returns the state as taints and repair operations spell it.
func (s State) Lower() string { return strings.ToLower(string(s)) }

// UnmarshalText reads a state in any letter case, as sabakan does.
func (s *State) UnmarshalText(text []byte) error {
	states := []State{Uninitialized, Healthy, Unhealthy, Unreachable, Updating, Retiring, Retired}
	if *s = State(strings.ToUpper(string(text))); !slices.Contains(states, *s) {
		return fmt.Errorf("%.40q is not a machine state; there are %v", text, states)
	}
	return nil
}

// Generation is the cluster that follows from a reply of sabakan.
type Generation struct {
	Cluster *cked.Cluster
	// Machines are those of the reply and the missing ones, by serial.
	Machines []Machine
	// Skipped says which labels were left out, and why.
	Skipped []string
}
