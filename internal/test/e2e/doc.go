// Package e2e tests cked as an administrator uses it: a server and ckecli, a real etcd, and a real
// Kubernetes control plane.
package e2e
