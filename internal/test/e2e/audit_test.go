package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/cked/cked/internal/test/testcluster"
)

// audited runs `audit`, and returns its harms.
func (w *world) audited(args ...string) (harms []listedHarm) {
	w.t.Helper()
	var audit struct {
		Workloads []struct{ Harms []listedHarm }
	}
	o := w.try(append([]string{"audit", "-o", "json"}, args...)...)
	if o.status == 1 {
		w.must(o.err())
	}
	w.must(json.Unmarshal([]byte(o.stdout), &audit))
	for _, row := range audit.Workloads {
		harms = append(harms, row.Harms...)
	}
	return harms
}

func TestAuditJudgesEachNodeAloneWithReadOnlyRights(t *testing.T) {
	w := newWorld(t, "n1")
	statefulSet(w, "db")
	w.app("solo", 1)
	w.app("big", 1, cpus("20"))
	w.app("cache", 2, mounting(emptyDir("data"), "/data"))
	w.app("pinned", 1, pinnedTo("n1"))
	w.addNodes("n2")
	// Either big pod fits on n3, and both would not.
	w.app("large", 1, cpus("20"))
	w.protectedApp("frozen", 2, "0", apartBy("kubernetes.io/hostname"))
	w.addNodes("n3")
	kubectl(w, "apply", "-f", deployFolder+"/rbac-audit.yaml")
	kubectl(w, "create", "clusterrolebinding", "auditor", "--clusterrole", "cked-audit", "--user", "auditor")
	kubeconfig, err := w.KubeconfigFor("auditor")
	w.must(err)
	w.embed()
	audit := "audit --kubeconfig " + kubeconfig
	w.eventually("the role is in force", func() error { return contains(w.try(strings.Fields(audit)...).stdout, "NAMESPACE") })

	var got []string
	for _, h := range w.audited("--kubeconfig", kubeconfig) {
		got = append(got, strings.Join(append([]string{h.app(), h.Kind, h.Reason}, h.Nodes...), " "))
	}

	equal(w, "harms", got, []string{"frozen blocks pdb n1 n2", "pinned blocks local-volume n1", "db outage  n1", "cache data empty-dir n1"})
	text := w.expect(2, audit+" -n "+w.Namespace, "assumes the default settings", "raise maxUnavailable", "run a second replica", "blocks, loses data", "3 would block")
	equal(w, "rows", strings.Count(text, "\n"+w.Namespace), 4)
	w.expect(2, audit+" --cluster-file "+w.file("cluster.yml", "decommission: {drain: {without_pdb: evict}}"), "solo", "drain.without_pdb is evict")
	w.expect(0, audit+" -n kube-system", "no workload would block")
	w.expect(0, audit+" -l kubernetes.io/hostname=n3", "Of 1 node")
	w.expect(0, "plan n3 --kubeconfig "+kubeconfig)
	w.expect(1, audit+" -n kube-systm", "did you mean kube-system?")
	w.expect(1, audit+" -l app=db", "no managed node matches")
	w.expect(1, audit+" -l =", "write it as for kubectl")
	events, err := w.Audit()
	w.must(err)
	equal(w, "writes", slices.DeleteFunc(events, func(e testcluster.AuditEvent) bool {
		return e.User != "auditor" || e.Verb == "get" || e.Verb == "list"
	}), nil)

	kubectl(w, "patch", "clusterrole", "cked-audit", "--type=json", "-p", `[{"op":"remove","path":"/rules/6"}]`)
	w.eventually("the missing right is named", func() error {
		return contains(w.try(strings.Fields(audit)...).stderr, `cannot list resource "apiservices"`, "deploy/rbac-audit.yaml")
	})
}
