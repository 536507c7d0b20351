package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

// newControlPlanes returns a cluster with n1, cp1, cp2 and cp3, whose etcd cked does not know.
func newControlPlanes(t *testing.T) *world {
	w := newWorld(t, "n1")
	for _, name := range numbered("cp", 3) {
		w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: name, Labels: map[string]string{cked.ControlPlaneLabel: ""}}))
	}
	return w
}

func TestNoControlPlaneRebootsWhileTheMemberOfAnotherStaysDown(t *testing.T) {
	w, etcd := newControlPlaneWorld(t)
	command := rebootsBy(w, noSettle)
	w.serve()
	w.reboot("cp1", "cp2")
	command.awaitCalls(w.address("cp1"))

	etcd.Members[0].Stop()
	w.must(w.Reboot(w.ctx, "cp1"))

	awaitGuarded(w, cked.Reboots, command.runsMoreThan(1), cked.ReasonQuorum, "1 of 3 voters")
	w.must(etcd.Members[0].Restart())
	command.awaitCalls(w.address("cp1"), w.address("cp2"))
}

func TestTheRetryOfARebootAsksTheGuardsAgain(t *testing.T) {
	w := newControlPlanes(t)
	command := w.script(`until [ -e "$0.open" ]; do sleep 0.05; done; exit 1`)
	w.setCluster(fmt.Sprintf("reboot: {reboot_command: [%s], command_retries: 1, command_interval: 0}\n%s", command, noSettle))
	w.serve()
	w.reboot("cp1")
	command.awaitCalls(w.address("cp1"))

	powerOff(w, "cp2")
	awaitDecision(w)
	command.open()

	awaitGuarded(w, cked.Reboots, command.runsMoreThan(1), cked.ReasonControlPlane, "cp2")
	w.must(w.PowerOn(w.ctx, "cp2"))
	command.awaitCalls(w.address("cp1"), w.address("cp1"))
}

func TestControlPlanesRebootAfterWorkersThatAreBackingOff(t *testing.T) {
	w := newControlPlanes(t)
	w.protectedApp("web", 1, "0", func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "n1"}
	})
	command := rebootsBy(w, "  eviction_timeout_seconds: 3\n"+noSettle)
	w.serve()

	w.reboot("n1", "cp1")

	awaitGuarded(w, cked.Reboots, command.runsMoreThan(0), cked.ReasonBudget, "tried again")
	awaitDecision(w)
	awaitGuarded(w, cked.Reboots, command.runsMoreThan(0), cked.ReasonControlPlane, "workers")
	equal(w, "cp1 is cordoned", w.looks("cp1").Cordoned, false)
	w.ckecli("rq", "cancel", "0")
	command.awaitCalls(w.address("cp1"))
}

func TestLeadershipMovesBeforeItsMemberIsRemoved(t *testing.T) {
	// Left to an election, the others would still have no leader when the Node is deleted.
	w, etcd := newControlPlaneWorldWith(t, testetcd.Options{ElectionTimeout: 5 * time.Second})
	leader := slices.IndexFunc(etcd.Members, (*testetcd.Member).Leads)
	node, others := numbered("cp", 3)[leader], slices.Delete(slices.Clone(etcd.Members), leader, leader+1)
	var led atomic.Bool
	intercept(w, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete {
			led.Store(slices.ContainsFunc(others, (*testetcd.Member).Leads))
		}
		return false
	})
	w.setCluster(noSettle)
	w.serve()

	w.add(node, "--wait")

	equal(w, "etcd had a leader just after the removal", led.Load(), true)
	awaitMembers(w, etcd, others...)
}

func TestAnEntryCanBeCancelledWhileCkedMayNotRemoveItsMember(t *testing.T) {
	w, etcd := newControlPlaneWorldWith(t, testetcd.Options{Password: "secret"})
	_, err := etcd.Client.UserAdd(w.ctx, "reader", "secret")
	w.must(err)
	configure(w, `cluster-etcd: {username: reader, password: secret, endpoints: ["`+strings.Join(etcd.Endpoints, `", "`)+`"]}`)
	before := w.looks("cp1")
	w.setCluster(noSettle)
	w.serve()

	w.add("cp1")

	w.awaitBlocker("cp1", cked.ReasonQuorum, "permission denied")
	w.ckecli("decommission", "cancel", "cp1")
	awaitStatus(w, "cp1", cked.Cancelled)
	equal(w, "cp1", w.looks("cp1"), before)
	awaitMembers(w, etcd, etcd.Members...)
}
