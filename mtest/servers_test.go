//go:build mtest

package mtest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"sigs.k8s.io/yaml"

	"github.com/cked/cked/mtest/lab"
)

const (
	etcdPort   = 2379
	leaderKeys = "/cked/leader/"
)

func clientURL(h *lab.Host) string { return fmt.Sprintf("https://%s:%d", h.Address, etcdPort) }
func peerURL(h *lab.Host) string   { return fmt.Sprintf("https://%s:2380", h.Address) }

// startServers boots three hosts, each with a member of etcd and a cked.
func (w *world) startServers() {
	var peers, endpoints []string
	for i := range 3 {
		h := w.addHost(fmt.Sprint("server", i+1), lab.Namespaces, "etcd", "cked")
		w.servers = append(w.servers, h)
		peers, endpoints = append(peers, h.Name+"="+peerURL(h)), append(endpoints, clientURL(h))
	}
	for _, h := range w.servers {
		w.issue(h)
		w.must(h.AddService("etcd", "etcd", "--name="+h.Name, "--log-level=warn", "--data-dir=/var/lib/etcd", "--initial-cluster="+strings.Join(peers, ","),
			"--listen-client-urls="+clientURL(h), "--advertise-client-urls="+clientURL(h),
			"--listen-peer-urls="+peerURL(h), "--initial-advertise-peer-urls="+peerURL(h),
			"--cert-file=/etc/tls/host.crt", "--key-file=/etc/tls/host.key", "--trusted-ca-file=/etc/tls/ca.crt", "--client-cert-auth",
			"--peer-cert-file=/etc/tls/host.crt", "--peer-key-file=/etc/tls/host.key", "--peer-trusted-ca-file=/etc/tls/ca.crt", "--peer-client-cert-auth",
		))
		w.must(h.PowerOn())
	}
	connectEtcd(w, endpoints)
	w.awaitMembers()

	for _, h := range w.servers {
		w.must(h.Write("/etc/cked/config.yml", w.config(h.Name)))
		w.must(h.Write("/etc/kubeconfig", w.kubeconfig(h.Name, serversGroup)))
		// The backstop tick never comes, so it cannot cover for a wake-up that was lost.
		w.must(h.AddService("cked", "cked", "--kubeconfig=/etc/kubeconfig", "--session-ttl=5s", "--interval=1h"))
		w.must(h.Start("cked"))
	}
	dir := w.t.TempDir()
	for flag, content := range map[string][]byte{"config": w.config("admin"), "kubeconfig": w.kubeconfig("admin", adminsGroup)} {
		w.must(os.WriteFile(filepath.Join(dir, flag), content, 0o600))
		w.adminFlags = append(w.adminFlags, "--"+flag, filepath.Join(dir, flag))
	}
	w.awaitCandidates()
}

func connectEtcd(w *world, endpoints []string) {
	config, err := w.ca.TLS("mtest")
	w.must(err)
	w.etcd, err = clientv3.New(clientv3.Config{Endpoints: endpoints, TLS: config, Logger: zap.NewNop()})
	w.must(err)
	w.t.Cleanup(func() { w.etcd.Close() })
}

// config returns a config file of cked and ckecli.
func (w *world) config(user string) []byte {
	pair, err := w.ca.Issue(user)
	w.must(err)
	content, err := yaml.Marshal(map[string]any{
		"endpoints": w.etcd.Endpoints(), "tls-ca": string(w.ca.Cert), "tls-cert": string(pair.Cert), "tls-key": string(pair.Key),
	})
	w.must(err)
	return content
}

func (w *world) mendServers() {
	for _, h := range w.servers {
		w.must(h.PowerOn())
		w.must(h.Start("etcd"))
	}
	w.awaitMembers()
	for _, h := range w.servers {
		w.must(h.Start("cked"))
		w.must(h.Signal("cked", syscall.SIGCONT))
	}
	w.awaitCandidates()
}

// askEtcd repeats a request until it succeeds. Each try is short, as it may go to a member that is dead.
func (w *world) askEtcd(what string, request func(context.Context) error) {
	w.t.Helper()
	w.eventually(what, func() error {
		ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(w.ctx), time.Second)
		defer cancel()
		return request(ctx)
	})
}

func (w *world) awaitMembers() {
	w.t.Helper()
	for _, h := range w.servers {
		w.askEtcd("the etcd on "+h.Name+" to have a leader", func(ctx context.Context) error {
			status, err := w.etcd.Status(ctx, clientURL(h))
			if err != nil {
				return err
			}
			return expect(status.Leader != 0, "it has none")
		})
	}
}

// awaitCandidateNames waits until the names of the candidates pass a check, and returns them. The first one leads.
func (w *world) awaitCandidateNames(what string, check func(names []string) bool) (names []string) {
	w.t.Helper()
	w.askEtcd(what, func(ctx context.Context) error {
		keys, err := w.etcd.Get(ctx, leaderKeys, clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
		if err != nil {
			return err
		}
		names = nil
		for _, kv := range keys.Kvs {
			names = append(names, string(kv.Value))
		}
		return expect(len(names) > 0 && check(names), "the candidates are %q", names)
	})
	return names
}

// awaitElection is awaitCandidateNames for when all the candidates are servers.
func (w *world) awaitElection(what string, check func(candidates []*lab.Host) bool) (candidates []*lab.Host) {
	w.t.Helper()
	w.awaitCandidateNames(what, func(names []string) bool {
		candidates = nil
		for _, name := range names {
			candidates = append(candidates, named(w.servers, name))
		}
		return !slices.Contains(candidates, nil) && check(candidates)
	})
	return candidates
}

// awaitCandidates waits until every server stands for election once, and returns the leader.
func (w *world) awaitCandidates() *lab.Host {
	w.t.Helper()
	return w.awaitElection("all the servers to stand for election", func(candidates []*lab.Host) bool {
		return len(candidates) == len(w.servers) && !slices.ContainsFunc(w.servers, func(h *lab.Host) bool { return !slices.Contains(candidates, h) })
	})[0]
}

// expectStepDown returns a function that waits until a server has said that it does not lead. Its
// log is the only witness while it cannot reach etcd.
func (w *world) expectStepDown(h *lab.Host) (await func()) {
	from := len(w.read(h.LogFile("cked")))
	return func() {
		w.t.Helper()
		w.eventually(h.Name+" to step down", func() error {
			log := string(w.read(h.LogFile("cked"))[from:])
			return expect(strings.Contains(log, "not leading"), "it has logged %q", log)
		})
	}
}

// named returns the host of that name, or nil.
func named(hosts []*lab.Host, name string) *lab.Host {
	if i := slices.IndexFunc(hosts, func(h *lab.Host) bool { return h.Name == name }); i >= 0 {
		return hosts[i]
	}
	return nil
}
