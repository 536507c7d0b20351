package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/test/testcluster"
)

const (
	allAtOnce = "decommission: {max_concurrent: 100%}"
	noSettle  = "decommission: {max_concurrent: 100%, settle: 0s}"
	// peerUser has the rights of cked's user, and is throttled alike.
	peerUser = "peer"
)

var elapsed = &measure{name: "Time", format: "%.2f s"}

// A method gets ready to retire nodes, off the clock, and returns the function that does it.
type method func(ctx context.Context, b *bed, nodes []string) (retire func() error, err error)

// A span is the time that a method took.
type span struct{ began, ended time.Time }

// retire times a method, and checks that the nodes are gone.
func (b *bed) retire(ctx context.Context, m method, nodes []string) (s span, err error) {
	retire, err := m(ctx, b, nodes)
	if err != nil {
		return s, err
	}
	s.began = time.Now()
	if err := retire(); err != nil {
		return s, err
	}
	s.ended = time.Now()
	left, err := b.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return s, err
	}
	for i := range left.Items {
		if name := left.Items[i].Name; slices.Contains(nodes, name) {
			return s, fmt.Errorf("%s has left Node %s in the cluster", b.name, name)
		}
	}
	return s, nil
}

func withCked(s setup, flags ...string) method {
	return func(ctx context.Context, b *bed, nodes []string) (func() error, error) {
		return func() error { return b.add(ctx, nodes, append(flags, "--wait")...) }, b.serve(ctx, s)
	}
}

// kubectl runs the real program with a verb and its flags on some nodes.
type kubectl func(verb []string, nodes ...string) error

var (
	cordon     = []string{"cordon"}
	drain      = []string{"drain", "--ignore-daemonsets"}
	deleteNode = []string{"delete", "node"}
)

func withKubectl(script func(run kubectl, nodes []string) error) method {
	return func(ctx context.Context, b *bed, nodes []string) (func() error, error) {
		kubeconfig, err := b.AdminKubeconfigFor(peerUser)
		if err != nil {
			return nil, err
		}
		flags := []string{"--kubeconfig=" + kubeconfig, "--cache-dir=" + filepath.Join(filepath.Dir(kubeconfig), "kubectl-cache")}
		run := func(verb []string, nodes ...string) error {
			_, err := testcluster.Output(exec.CommandContext(ctx, b.Kubectl, slices.Concat(flags, verb, nodes)...))
			return err
		}
		// The first command fills the discovery cache, which a user would have.
		return func() error { return script(run, nodes) }, run([]string{"get", "node"}, nodes[0])
	}
}

// drainsAtOnce is the fastest safe use of kubectl.
func drainsAtOnce(run kubectl, nodes []string) error {
	if err := run(cordon, nodes...); err != nil {
		return err
	}
	var drains errgroup.Group
	for _, node := range nodes {
		drains.Go(func() error { return run(drain, node) })
	}
	if err := drains.Wait(); err != nil {
		return err
	}
	return run(deleteNode, nodes...)
}

func oneDrain(run kubectl, nodes []string) error {
	if err := run(drain, nodes...); err != nil {
		return err
	}
	return run(deleteNode, nodes...)
}
