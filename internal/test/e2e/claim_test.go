package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// lease returns the claim on the cluster, or nil.
func (w *world) lease() *coordinationv1.Lease {
	w.t.Helper()
	lease, err := w.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(w.ctx, "cked", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	w.must(err)
	return lease
}

func claimant(w *world) string {
	w.t.Helper()
	if lease := w.lease(); lease != nil {
		return *lease.Spec.HolderIdentity
	}
	return ""
}

func TestARunDoesNotBypassAServerThatIsPausedOrDown(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	before, server, laptop := w.looks("n1"), w.newLaptop(), w.newLaptop()
	p := server.serve("", "leading")
	server.expect(0, "ckecli decommission disable")

	laptop.expect(1, "cked decommission n1", "the cked server on", claimant(w), "ckecli")
	laptop.expect(1, "cked maintenance start n1", claimant(w))
	p.end(syscall.SIGKILL)
	laptop.expect(1, "cked decommission --adopt n1", claimant(w), "last seen")

	equal(w, "n1", w.looks("n1"), before)
	server.expect(0, "ckecli decommission enable")
	server.expect(1, "cked decommission n1 --cluster-file "+w.file("cluster.yml", "decommission: {}"), "its own settings")
	run, out := server.start("cked decommission n1")
	w.awaitOutput(out, "is down", "Nothing is moving")
	equal(w, "n1 under a run on the server's state", w.looks("n1"), before)
	server.serve("", "leading")
	w.awaitExit(run, 0)
}

func TestASecondServerStandsByUntilItIsToldToTakeOver(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	first, second := w.newLaptop(), w.newLaptop()
	old := first.serve("", "leading")
	firstID := claimant(w)

	p := second.serve("--take-over=another", "standing by")
	second.await("status", "other-installation", "--take-over="+firstID)
	second.expect(1, "ckecli decommission add n1", firstID)
	p.end(syscall.SIGTERM)
	second.serve("--take-over="+firstID, "leading")

	secondID := claimant(w)
	first.await("status", "other-installation", secondID)
	second.expect(0, "ckecli decommission add n1 --wait")

	// The second still has its flag, and starts no fight with it.
	old.end(syscall.SIGTERM)
	first.serve("--take-over="+secondID, "leading")
	second.await("status", "other-installation", "back")
	equal(w, "the holder", claimant(w), firstID)
}

func TestTheServerThatAnImportLeavesBehindStandsDown(t *testing.T) {
	w := newBlockedWorld(t)
	old, moved := w.newLaptop(), w.newLaptop()
	p := old.serve("", "leading")
	old.expect(0, "ckecli decommission add n1")
	old.await("decommission list", "draining", "pdb")
	_, waiting := old.start("ckecli decommission wait n1")
	w.awaitOutput(waiting, "n1 draining")
	moved.expect(0, "ckecli state import "+w.file("state.json", old.output("state export")))

	moved.serve("", "leading")

	old.await("status", "other-installation", "a later copy")
	equal(w, "the generation", *w.lease().Spec.LeaseTransitions, 2)
	w.awaitOutput(waiting, "Nothing is moving", "a later copy")
	p.end(syscall.SIGTERM)
	old.expect(1, "cked decommission n1", "has the claim")
	old.expect(1, "cked decommission --cancel n1", "has the claim")
	old.expect(1, "ckecli uninstall --yes", "a later copy")
	old.serve("", "standing by")
	setMaxUnavailable(w, "web", 1)
	moved.expect(0, "ckecli decommission wait n1")
	old.await("decommission list", "draining")
}

func TestALeaseThatIsDeletedIsWrittenAgain(t *testing.T) {
	w := newWorld(t)
	w.newLaptop().serve("", "leading")
	id := claimant(w)

	kubectl(w, "-n", "kube-system", "delete", "lease", "cked", "--wait=false")

	w.eventually("the claim is back", func() error { return contains(claimant(w), id) })
}

func TestAMissingRightToTheLeaseIsNamedAndChangesNothing(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	roles := w.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(w.ctx, "cked", metav1.GetOptions{})
	w.must(err)
	role.Rules = slices.DeleteFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.Resources, "leases") })
	_, err = roles.Update(w.ctx, role, metav1.UpdateOptions{})
	w.must(err)
	l := w.newLaptop()
	w.eventually("the right is gone", func() error {
		p, out := l.start("ckecli uninstall --dry-run")
		<-p.exited
		return contains(out.String(), "Lease kube-system/cked", "deploy/rbac.yaml")
	})

	for _, line := range []string{"cked --http= --dashboard=", "cked decommission n1"} {
		l.expect(1, line, "leases.coordination.k8s.io", "kube-system/cked", "deploy/rbac.yaml")
	}

	w.never("patch", "nodes")
}

func TestEveryCommandRefusesTheKubeconfigOfAnotherCluster(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	put(w, "cluster-uid", "another")
	l := laptop{w, []string{"--config", w.configFile, "--kubeconfig", w.kubeconfig}}

	for command := range strings.SplitSeq("decommission disable,decommission list,decommission cancel --all,status,history,cluster get,"+
		"constraints set control-plane-count 3,reboot-queue disable,state export,uninstall --yes", ",") {
		l.expect(1, "ckecli "+command, "another cluster", "--kubeconfig")
	}

	// With no cluster to ask, the queue can still be seen to, and it was never disabled.
	l.flags = []string{"--config", w.configFile, "--kubeconfig", w.file("kubeconfig", "")}
	l.expect(0, "ckecli decommission is-enabled", "true")
}
