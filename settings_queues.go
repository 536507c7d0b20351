package cked

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Reboot holds the settings of the reboot queue, under CKE's names. Times are in seconds.
type Reboot struct {
	RebootCommand        CommandLine `json:"reboot_command,omitempty"`
	BootCheckCommand     CommandLine `json:"boot_check_command,omitempty"`
	MaxConcurrentReboots *int        `json:"max_concurrent_reboots,omitempty"`
	// ReturnTimeout is how long a machine may take to work again. Zero means 15 minutes.
	ReturnTimeout Duration `json:"return_timeout,omitzero"`
	// RestartOnDeleteDaemonSets evicts the pods of DaemonSets with the update strategy OnDelete before the command.
	RestartOnDeleteDaemonSets bool `json:"restart_on_delete_daemonsets,omitempty"`
	CommandLimits
	Eviction
}

// ReturnWithin returns ReturnTimeout or its default.
func (r *Reboot) ReturnWithin() time.Duration {
	return cmp.Or(r.ReturnTimeout.Duration, 15*time.Minute)
}

// Repair holds the settings of the repair queue, under CKE's names. Times are in seconds.
type Repair struct {
	RepairProcedures     []RepairProcedure `json:"repair_procedures,omitempty"`
	MaxConcurrentRepairs *int              `json:"max_concurrent_repairs,omitempty"`
	Eviction
}

// CommandLimits bound the runs of a reboot or repair command.
type CommandLimits struct {
	CommandTimeoutSeconds *int `json:"command_timeout_seconds,omitempty"`
	CommandRetries        *int `json:"command_retries,omitempty"`
	CommandInterval       *int `json:"command_interval,omitempty"`
}

// Eviction says how a node is drained for a reboot or a repair.
type Eviction struct {
	EvictionTimeoutSeconds *int `json:"eviction_timeout_seconds,omitempty"`
	EvictRetries           *int `json:"evict_retries,omitempty"`
	EvictInterval          *int `json:"evict_interval,omitempty"`
	// ProtectedNamespaces selects where PodDisruptionBudgets bind. Nil selects all.
	ProtectedNamespaces *metav1.LabelSelector `json:"protected_namespaces,omitempty"`
	// ProtectedJobPods selects the running Job pods that are waited for. Nil selects all.
	ProtectedJobPods *metav1.LabelSelector `json:"protected_job_pods,omitempty"`
}

// RepairProcedure holds the repair operations of some types of machine.
type RepairProcedure struct {
	MachineTypes     []string          `json:"machine_types"`
	RepairOperations []RepairOperation `json:"repair_operations"`
}

// RepairOperation is a series of steps, tried until the machine is healthy.
type RepairOperation struct {
	Operation             string       `json:"operation"`
	RepairSteps           []RepairStep `json:"repair_steps"`
	HealthCheckCommand    CommandLine  `json:"health_check_command"`
	CommandTimeoutSeconds *int         `json:"command_timeout_seconds,omitempty"`
	SuccessCommand        CommandLine  `json:"success_command,omitempty"`
	SuccessCommandTimeout *int         `json:"success_command_timeout,omitempty" also:"success_command_timeout_seconds"`
}

// RepairStep is one attempt at a repair.
type RepairStep struct {
	RepairCommand CommandLine `json:"repair_command"`
	CommandLimits
	NeedDrain bool `json:"need_drain,omitempty"`
	// DestroysData says that the command wipes the machine's disks.
	DestroysData bool `json:"destroys_data,omitempty"`
	WatchSeconds *int `json:"watch_seconds,omitempty"`
}
