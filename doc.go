// Package cked holds the types that the server, the command line and added steps share: the
// declared Cluster, the Entry that takes a node out of it, and the Operator that does the work.
// It validates them and does no I/O.
package cked
