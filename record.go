package cked

import "time"

// Record is the history of one operation, in CKE's format.
type Record struct {
	ID        int64        `json:"id,string"`
	Status    RecordStatus `json:"status"`
	Operation string       `json:"operation"`
	// Command is the one that is running, or ran last.
	Command Command  `json:"command"`
	Targets []string `json:"targets"`
	// Pods are those that it was to move, of which the Command names only the first few.
	Pods []string `json:"pods,omitempty"`
	Info string   `json:"info"`
	// By is who changed a setting, as they stated it. It is empty for the server's operations.
	By      string    `json:"by,omitempty"`
	Error   string    `json:"error"`
	StartAt time.Time `json:"start-at"`
	EndAt   time.Time `json:"end-at"`
}

// RecordStatus is where an operation stands.
type RecordStatus string

// The statuses of a Record. One that failed or lost its leader is cancelled.
const (
	RecordNew       RecordStatus = "new"
	RecordRunning   RecordStatus = "running"
	RecordCancelled RecordStatus = "cancelled"
	RecordCompleted RecordStatus = "completed"
)
