package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/cked/cked"
)

// configMap is a folder that changes as a kubelet changes a mounted ConfigMap.
type configMap struct {
	w   *world
	dir string
}

func (w *world) configMap(yml string) configMap {
	m := configMap{w, w.t.TempDir()}
	m.swap(yml)
	w.must(os.Symlink("..data/cluster.yml", m.path()))
	return m
}

func (m configMap) path() string { return filepath.Join(m.dir, "cluster.yml") }

func (m configMap) swap(yml string) {
	data := filepath.Join(m.dir, "..data")
	old, _ := os.Readlink(data)
	m.w.must(os.Symlink(filepath.Dir(m.w.file("cluster.yml", yml)), data+"_tmp"))
	m.w.must(os.Rename(data+"_tmp", data))
	m.w.must(os.RemoveAll(old))
}

func awaitPrinted(w *world, command []string, words ...string) {
	w.t.Helper()
	w.eventually("the output", func() error { return contains(w.try(command...).stdout, words...) })
}

func TestAServerKeepsTheClusterInStepWithAFile(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4")
	const three = "decommission: {max_concurrent: 3}\n"
	get, status := []string{"cluster", "get"}, []string{"status", "-o", "table"}
	all, mine := listing("n1", "n2", "n3", "n4"), w.file("mine.yml", listing("n1", "n2", "n3", "n4"))
	m := w.configMap(three + all)
	p := spawn(w, "--cluster-file", m.path())
	awaitPrinted(w, get, "max_concurrent: 3")
	awaitPrinted(w, status, "Cluster file:", m.path())
	w.expect(1, "cluster set --yes "+mine, m.path(), "without --cluster-file")
	w.expect(1, "sabakan enable", m.path())

	stored := w.ckecli(get...)
	for bad, why := range map[string]string{
		"decommission: {max_concurent: 2}": "cluster.yml:1",
		listing("n1", "n2", "n3"):          "drops n4 and also changes decommission",
	} {
		m.swap(bad)
		awaitPrinted(w, status, "bad-cluster-file", why)
		equal(w, "the stored cluster", w.ckecli(get...), stored)
	}
	equal(w, "entries", len(w.entries()), 0)

	m.swap(three + listing("n1", "n2", "n3"))
	w.awaitDone("n4", cked.Removed)
	equal(w, "a notice", contains(w.ckecli(status...), "bad-cluster-file") == nil, false)
	w.expect(0, "history -o table", "set-cluster", "by "+m.path(), "- nodes n4")

	p.end(syscall.SIGTERM)
	w.expect(1, "cluster set --yes "+mine, m.path())
	spawn(w)
	awaitLeader(w)
	w.setCluster(listing("n1", "n2", "n3"))
}

func TestABadClusterFileStartsNothing(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	flags, bad := w.embed(), w.file("cluster.yml", "decommission:\n  max_concurent: 2")
	for _, command := range []string{"--http= --dashboard=", "decommission n1"} {
		for file, words := range map[string][]string{bad: {"cluster.yml:2", "max_concurrent"}, bad + "x": {"no such file", "--cluster-file must name"}} {
			p, out := w.run("cked", flags, command+" --cluster-file "+file)
			w.awaitExit(p, 1)
			w.awaitOutput(out, words...)
		}
	}
	w.never("patch", "nodes")
}

func TestOneRunTakesOnlyTheSettingsOfAClusterFile(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	hook := w.script("")
	file := w.file("cluster.yml", hooks(hook, "capacity_check: false", cked.PostRemove)+listing("n1", "n2")+"\nnode_rules: [{selector: '!absent', labels: {tier: low}}]")

	w.expect(0, "plan n1 --cluster-file "+file, "Capacity is not checked")
	p, _ := w.run("cked", []string{"--config", w.configFile, "--kubeconfig", w.Kubeconfig}, "decommission n1 --cluster-file "+file)
	w.awaitExit(p, 0)

	equal(w, "calls", hook.calls(), []string{"post_remove"})
	equal(w, "entries", len(w.entries()), 1)
	equal(w, "the rule's label", w.node("n2").Labels["tier"], "")
	equal(w, "the hook is stored", contains(w.ckecli("cluster", "get"), "post_remove") == nil, false)

	w.serve()
	p, out := w.run("cked", []string{"--config", w.configFile, "--kubeconfig", w.Kubeconfig}, "decommission n2 --cluster-file "+file)
	w.awaitExit(p, 1)
	w.awaitOutput(out, "its own settings")
	equal(w, "entries", len(w.entries()), 1)
}
