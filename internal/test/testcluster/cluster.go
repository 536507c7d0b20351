// Package testcluster runs a real Kubernetes control plane on loopback, with simulated kubelets.
//
// A test calls Lease for a clean cluster, and its package's TestMain calls Main.
// Other programs call Start and Stop.
package testcluster

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/cked/cked/internal/test/testcluster/child"
	"github.com/cked/cked/internal/test/testcluster/loopback"
	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

// Options describe a cluster.
type Options struct {
	Namespace string // where workloads go; default "default"
	Audit     bool   // keep the log that Cluster.Audit reads
	Delays    Delays // default 20 ms each

	// AdmissionPlugins are enabled beside the API server's default ones.
	AdmissionPlugins []string

	// Objects, if set, are written straight into etcd, which is many times faster than creating them.
	// The cluster is then an API server alone: no controller, scheduler or kubelet changes them.
	Objects iter.Seq[runtime.Object]
}

// A Cluster is a running control plane. It starts with no nodes.
type Cluster struct {
	Client     kubernetes.Interface // acts as AdminUser, with no rate limit
	Config     *rest.Config         // Client's; it asks for protobuf
	Kubeconfig string               // the path of AdminUser's kubeconfig
	Kubectl    string               // the path of a kubectl of the cluster's version
	Namespace  string               // where the workload methods act

	opts      Options
	dir       string
	url       string
	ca        *loopback.Authority
	system    kubernetes.Interface // this package's own client, which is not audited
	kubelets  *kubelets
	sweeper   *sweeper
	auditFrom int64
	programs  map[string]*child.Process
	etcd      *testetcd.Cluster
	// apiServer is the command that started the API server.
	apiServer *exec.Cmd

	untilStop  cleanups
	untilReset cleanups
}

// Start returns a cluster once its controllers and scheduler are at work. The context bounds only the start.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	opts.Delays = cmp.Or(opts.Delays, defaultDelays)
	c := &Cluster{opts: opts, programs: map[string]*child.Process{}}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, fmt.Errorf("start the test cluster: %w", err)
	}
	return c, nil
}

// APIServer returns its process, for a test that has started a cluster of its own to freeze or kill.
func (c *Cluster) APIServer() *child.Process { return c.programs["kube-apiserver"] }

// Stop ends the cluster's programs and deletes its files.
func (c *Cluster) Stop() {
	c.untilReset.run()
	c.untilStop.run()
}

func (c *Cluster) start(ctx context.Context) error {
	bin, err := child.Dir(ctx, "kube-programs")
	if err != nil {
		return err
	}
	c.Kubectl = filepath.Join(bin, "kubectl")
	if c.dir, err = os.MkdirTemp("", "testcluster-"); err != nil {
		return err
	}
	c.untilStop.add(func() { os.RemoveAll(c.dir) })
	if c.ca, err = loopback.NewAuthority(); err != nil {
		return err
	}

	// A program that exits ends the start at once, with its log as the cause.
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	run := func(name string, args ...string) error {
		cmd := child.Command(filepath.Join(bin, name), args...)
		if c.opts.Objects != nil {
			cmd.Env = []string{"GOGC=100"} // these take gigabytes
		}
		p, err := child.Start(cmd, filepath.Join(c.dir, name+".log"), abort)
		if err == nil {
			c.untilStop.add(p.Kill)
			c.programs[name] = p
		}
		if name == "kube-apiserver" {
			c.apiServer = cmd
		}
		return err
	}
	steps := []func() error{
		func() error { return c.startAPIServer(ctx, run) },
		c.checkVersion,
		func() error { return c.bindAdmins(ctx) },
	}
	if c.opts.Objects == nil {
		steps = append(steps,
			func() error { return c.startControllers(run) },
			func() error { return c.sweeper.keepExisting(ctx) },
			func() error { return c.warmUp(ctx) },
			func() error { return c.useNamespace(ctx, cmp.Or(c.opts.Namespace, metav1.NamespaceDefault)) },
		)
	} else {
		steps = append(steps, func() error { return c.awaitPodCache(ctx) })
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	return nil
}

// warmUp starts the kubelets and runs one pod, since the controllers and the scheduler are up well before they act.
func (c *Cluster) warmUp(ctx context.Context) error {
	const name = "warm-up"
	c.startKubelets()
	c.SetDelays(Delays{})
	if err := c.useNamespace(ctx, name); err != nil {
		return err
	}
	if err := c.AddNodes(ctx, Machine{Name: name}); err != nil {
		return err
	}
	if err := c.Deployment(ctx, name, 1); err != nil {
		return err
	}
	if err := c.PDB(ctx, name, MaxUnavailable("1")); err != nil {
		return err
	}
	if err := c.WaitReady(ctx, name, 1); err != nil {
		return err
	}
	return c.reset(ctx)
}

func (c *Cluster) useNamespace(ctx context.Context, name string) error {
	c.Namespace = name
	_, err := c.system.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// cleanups is a stack of things to undo.
type cleanups struct {
	mu    sync.Mutex
	funcs []func()
}

func (c *cleanups) add(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.funcs = append(c.funcs, f)
}

func (c *cleanups) run() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range slices.Backward(c.funcs) {
		f()
	}
	c.funcs = nil
}
