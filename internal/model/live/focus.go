package live

import "k8s.io/apimachinery/pkg/types"

// Focus is the part of the cluster whose changes call for a new decision at once.
type Focus struct {
	// Nodes are the names of nodes whose pods, and whose every change, matter.
	Nodes map[string]bool
	// Owners are controllers whose pods matter wherever they run.
	Owners map[types.UID]bool
	// Budgets are those that a pod waits on.
	Budgets map[Key]bool
	// Draining says that volumes, workloads and what each PodDisruptionBudget selects matter.
	Draining bool
}
