package cked

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// RepairOrder is what a repair entry asks for, and how far it has come.
type RepairOrder struct {
	Operation   string `json:"operation"`
	MachineType string `json:"machine_type"`
	Serial      string `json:"serial,omitempty"`
	// Step is the index of the current one among the operation's steps.
	Step int `json:"step"`
}

// Run is a reboot or repair command, which is stored before it starts, and the checks after it.
type Run struct {
	// StartedAt and EndedAt are those of the latest of its Tries.
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Tries     int       `json:"tries"`
	// BootID is the Node's from before the first try.
	BootID string `json:"boot_id,omitempty"`

	// Command is how the command itself ended, Check how the boot or health check did for good,
	// and Success how a repair's success_command did.
	Command Outcome `json:"command,omitempty"`
	Check   Outcome `json:"check,omitempty"`
	Success Outcome `json:"success,omitempty"`
	// Failure explains the last OutcomeFailed.
	Failure string `json:"failure,omitempty"`

	// Overdue says that the machine was not back within reboot.return_timeout.
	Overdue bool `json:"overdue,omitempty"`
	// Abandoned says that nobody waits for the machine any more.
	Abandoned bool `json:"abandoned,omitempty"`
}

// ReturnDue returns when the machine is overdue, given how long it may take.
func (r *Run) ReturnDue(within time.Duration) time.Time {
	return cmp.Or(r.EndedAt, r.StartedAt).Add(within)
}

// Outcome is how a part of a Run ended. It is empty until then.
type Outcome string

// The outcomes.
const (
	OutcomeOK     Outcome = "ok"
	OutcomeFailed Outcome = "failed"
	// OutcomeUnknown is that of a command whose leader stopped.
	OutcomeUnknown Outcome = "unknown"
)

// NewReboot returns a queued reboot of a Node, whose commands get address.
func NewReboot(index int64, node *corev1.Node, address string, request Event) *Entry {
	e := NewEntry(index, node, FromRequest, request)
	e.Queue, e.Address = Reboots, address
	e.NameNode(node)
	return e
}

// NewRepair returns a queued repair of the machine at an address, which need not be a Node. The
// server finds out whether it is.
func NewRepair(index int64, address string, order RepairOrder, source Source, request Event) *Entry {
	unbound := &corev1.Node{}
	unbound.Name = address
	e := NewEntry(index, unbound, source, request)
	e.Queue, e.Address, e.Repair = Repairs, address, &order
	e.Named = source == FromRequest
	return e
}

// Find returns the operation that an order asks for. The error says what there is instead.
func (r *Repair) Find(order RepairOrder) (*RepairOperation, error) {
	var types, operations []string
	for _, procedure := range r.RepairProcedures {
		types = append(types, procedure.MachineTypes...)
		if !slices.Contains(procedure.MachineTypes, order.MachineType) {
			continue
		}
		for i, operation := range procedure.RepairOperations {
			if operation.Operation == order.Operation {
				return &procedure.RepairOperations[i], nil
			}
			operations = append(operations, operation.Operation)
		}
	}
	switch {
	case len(types) == 0:
		return nil, fmt.Errorf("cluster.yml has no repair.repair_procedures; add one for the machine type %q", order.MachineType)
	case !slices.Contains(types, order.MachineType):
		return nil, fmt.Errorf("no repair procedure is for the machine type %q; there are: %s", order.MachineType, strings.Join(types, ", "))
	}
	return nil, fmt.Errorf("the machine type %q has no repair operation %q; there are: %s", order.MachineType, order.Operation, strings.Join(operations, ", "))
}
