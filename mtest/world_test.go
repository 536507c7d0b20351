//go:build mtest

package mtest

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/kubernetes"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/loopback"
	"github.com/cked/cked/mtest/lab"
)

// layout is how worlds differ.
type layout struct {
	// kind and size are those of the workers.
	kind lab.Kind
	size int
	// clusterFile is the file of testdata that is stored as cluster.yml.
	clusterFile string
	// slowdown stretches deadlines and thins the traffic, for workers that may be emulated.
	slowdown int
}

// patience bounds a wait. Only a failure waits it out. It outlasts the two minutes for which a
// PDB stays charged with an eviction that a fault has cut off.
func (l layout) patience() time.Duration { return l.stretch(3 * time.Minute) }

func (l layout) stretch(d time.Duration) time.Duration { return time.Duration(l.slowdown) * d }

// world is a Kubernetes cluster and the cked servers that look after it. Its methods end the test
// on failure, so they are for the test's own goroutine.
type world struct {
	layout
	// t is the case that is running.
	t   *testing.T
	ctx context.Context
	lab *lab.Lab
	ca  *loopback.Authority

	// control runs Kubernetes' control plane. Its etcd is not cked's, so that each can fail alone.
	control *lab.Host
	servers []*lab.Host
	workers []*lab.Host

	kube     kubernetes.Interface
	etcd     *clientv3.Client
	balancer *balancer
	// router is what hooks, procedures and pods can call.
	router *http.ServeMux
	// adminFlags are ckecli's, which runs on the router.
	adminFlags []string
	// replicas is web's count: one more than the workers, so that some worker always has two.
	replicas int
	// traffic is the calls to web during the case.
	traffic *traffic
}

// newWorld boots a world, and returns once web serves.
func newWorld(t *testing.T, l layout) *world {
	w := &world{layout: l, t: t, ctx: t.Context(), replicas: l.size + 1}
	var err error
	w.lab, err = lab.New()
	w.must(err)
	t.Cleanup(func() { w.must(w.lab.Close()) })
	defer w.showLogsOnFailure(w.logSizes(), "*")
	w.ca, err = loopback.NewAuthority()
	w.must(err)

	w.startControlPlane()
	w.startWorkers()
	w.startServers()
	w.ckecli("cluster", "set", "--yes", filepath.Join("testdata", w.clusterFile))
	w.balancer = w.startBalancer()
	w.serveRouter()
	w.awaitWorkers()
	w.deploy(web, w.replicas, w.replicas-1)
	return w
}

// serveRouter answers hooks and pods.
func (w *world) serveRouter() {
	w.router = http.NewServeMux()
	w.router.HandleFunc("GET /release", w.balancer.release)
	// As a machine's BMC would.
	for _, h := range w.workers {
		w.router.HandleFunc("GET /power/"+h.Name, func(out http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(out, map[bool]string{true: "on", false: "off"}[h.IsOn()])
		})
	}
	listener, err := net.Listen("tcp", lab.Router+":80")
	w.must(err)
	server := &http.Server{Handler: w.router}
	go func() { _ = server.Serve(listener) }() // returns when it is closed
	w.t.Cleanup(func() { server.Close() })
}

// run runs a case on a whole world while a client calls web, and checks what holds in every case.
func (w *world) run(name string, test func(*world)) {
	parent := w.t
	defer func() { w.t = parent }()
	parent.Run(name, func(t *testing.T) {
		w.t = t
		defer w.showLogsOnFailure(w.logSizes(), "cked", "console")
		w.mend()
		start := w.auditEnd()
		w.traffic = w.call(web)

		test(w)

		w.awaitReady(web, w.replicas)
		w.traffic.check(t, w.replicas-1)
		w.checkRemovals(start)
		w.awaitCandidates()
	})
}

// mend undoes what the last case did, however far that got.
func (w *world) mend() {
	w.must(w.lab.Heal())
	w.mendServers()
	w.mendWorkers()
	w.awaitReady(web, w.replicas)
}

func (w *world) addHost(name string, kind lab.Kind, programs ...string) *lab.Host {
	w.t.Helper()
	h, err := w.lab.Add(name, kind, programs...)
	w.must(err)
	return h
}

// issue puts the authority's certificate and the host's own on its disk.
func (w *world) issue(h *lab.Host) {
	w.t.Helper()
	pair, err := w.ca.IssueAt(h.Address.AsSlice(), h.Name)
	w.must(err)
	w.must(h.Write("/etc/tls/ca.crt", w.ca.Cert))
	_, _, err = pair.Write(h.Path("/etc/tls"), "host")
	w.must(err)
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) read(file string) []byte {
	w.t.Helper()
	content, err := os.ReadFile(file)
	w.must(err)
	return content
}

func (w *world) eventually(what string, check func() error) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.ctx, w.patience())
	defer cancel()
	w.must(testcluster.Poll(ctx, what, check))
}

// expect is for the checks of eventually: it returns an error unless ok.
func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// except returns the hosts other than one.
func except(hosts []*lab.Host, h *lab.Host) []*lab.Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(other *lab.Host) bool { return other == h })
}

// logSizes returns how much of cked's log each server has written so far.
func (w *world) logSizes() map[string]int {
	sizes := map[string]int{}
	for _, h := range w.servers {
		sizes[h.LogFile("cked")] = len(w.read(h.LogFile("cked")))
	}
	return sizes
}

// showLogsOnFailure prints the end of what matching services have logged, since they go with the lab.
func (w *world) showLogsOnFailure(from map[string]int, services ...string) {
	if !w.t.Failed() {
		return
	}
	const most = 40
	for _, h := range w.lab.Hosts() {
		var files []string
		for _, pattern := range services {
			matches, _ := filepath.Glob(h.LogFile(pattern)) // fails only on a bad pattern
			files = append(files, matches...)
		}
		for _, file := range files {
			lines := slices.Collect(strings.Lines(string(w.read(file)[from[file]:])))
			if len(lines) > 0 {
				w.t.Logf("%s: %s\n%s", h.Name, filepath.Base(file), strings.Join(lines[max(0, len(lines)-most):], ""))
			}
		}
	}
}
