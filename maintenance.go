package cked

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// MaintenanceOrder is what a maintenance entry asks for, and what people have said about it since.
type MaintenanceOrder struct {
	// Procedure names one of cluster.yml. With none, the node stays out until the entry is Ended.
	Procedure string            `json:"procedure,omitempty"`
	Params    map[string]string `json:"params,omitempty"`
	// Until is when the node is expected back. After that the entry needs action; nothing else happens.
	Until time.Time `json:"until,omitzero"`
	// Needed says that the procedure's skip_if has found work to do.
	Needed bool `json:"needed,omitempty"`

	// Ended says that someone has asked for the node back, whatever became of the procedure.
	Ended bool `json:"ended,omitempty"`
	// Retry says that someone has asked for a procedure that failed to be run once more.
	Retry bool `json:"retry,omitempty"`
	// Parked says that the node has given up its slot, as it will be out for long.
	Parked bool `json:"parked,omitempty"`
}

// NewMaintenance returns a queued maintenance of a Node.
func NewMaintenance(index int64, node *corev1.Node, order MaintenanceOrder, source Source, request Event) *Entry {
	e := NewEntry(index, node, source, request)
	e.Queue, e.Maintenance = Maintenances, &order
	return e
}

// HandedOver reports whether the node of a maintenance entry has been drained and is not yet back in service.
func (e *Entry) HandedOver() bool { return e.Status == InMaintenance || e.Status == Returning }

// Lent reports whether the node is drained and stays out until someone ends the entry, which has no procedure.
func (e *Entry) Lent() bool {
	return e.Status == InMaintenance && e.Maintenance.Procedure == "" && !e.Maintenance.Ended
}

// ProcedureRunning reports whether the entry's procedure has started, and is not known to have ended.
func (e *Entry) ProcedureRunning() bool {
	return e.Status == InMaintenance && e.Attempt.Run != nil && e.Attempt.Run.Command == ""
}

// Retrying reports whether someone has asked for the entry's procedure to run again, and it has yet to.
func (e *Entry) Retrying() bool { return e.HandedOver() && e.Maintenance.Retry && !e.Maintenance.Ended }

// Parkable reports whether the entry's node is out, and no procedure needs its slot.
func (e *Entry) Parkable() bool { return e.HandedOver() && !e.ProcedureRunning() && !e.Retrying() }

// Parked reports whether the entry's node is out, and holds no slot.
func (e *Entry) Parked() bool {
	return e.Maintenance != nil && e.Maintenance.Parked && e.Attempt != nil
}

// StaysParked reports whether the entry is parked, and its node is not on its way back.
func (e *Entry) StaysParked() bool { return e.Parked() && e.Status != Returning }

// ProcedureFailed reports whether the entry waits for a person because its procedure or its check has
// failed, or may have.
func (e *Entry) ProcedureFailed() bool {
	if !e.HandedOver() || e.Attempt.Run == nil || e.Maintenance.Ended || e.Maintenance.Retry {
		return false
	}
	run := e.Attempt.Run
	return run.Command == OutcomeFailed || run.Command == OutcomeUnknown || run.Check == OutcomeFailed
}

// Procedure is work that cked does on a drained node, which it then gives back.
type Procedure struct {
	Command CommandLine `json:"command"`
	// Timeout bounds the command. Zero means twenty minutes.
	Timeout Duration `json:"timeout,omitzero"`
	// SkipIf exits 0 if the node needs no work, and then it is not drained.
	SkipIf CommandLine `json:"skip_if,omitempty"`
	// Reboots says that the machine is back only once it has a new bootID.
	Reboots bool `json:"reboots,omitempty"`
	// Check is run until it exits 0, for CheckTimeout. Zero means ten minutes.
	Check        CommandLine `json:"check,omitempty"`
	CheckTimeout Duration    `json:"check_timeout,omitzero"`
	// DestroysData says that the command wipes the machine's disks.
	DestroysData bool `json:"destroys_data,omitempty"`
}

// FindProcedure returns a procedure by its name. The error says what there is instead.
func (c *Cluster) FindProcedure(name string) (*Procedure, error) {
	if p, ok := c.Procedures[name]; ok {
		return &p, nil
	}
	if len(c.Procedures) == 0 {
		return nil, fmt.Errorf("cluster.yml has no procedures; add %.60q under procedures", name)
	}
	return nil, fmt.Errorf("cluster.yml has no procedure %.60q; there are: %s", name, strings.Join(slices.Sorted(maps.Keys(c.Procedures)), ", "))
}

// ParamVariable returns the environment variable in which a procedure gets a parameter.
func ParamVariable(key string) string {
	return "CKED_PARAM_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
}
