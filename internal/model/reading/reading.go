// Package reading holds the answers of systems outside Kubernetes.
package reading

import "time"

// Of is the last answer of a system outside Kubernetes. The zero value is none yet.
type Of[T any] struct {
	At    time.Time
	Value T
	Err   error
}
