package e2e

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

// newControlPlaneWorld returns a cluster with cp1, cp2 and cp3, each at the peer address of one
// member of an etcd that the config file names as the cluster's own.
func newControlPlaneWorld(t *testing.T) (*world, *testetcd.Cluster) {
	return newControlPlaneWorldWith(t, testetcd.Options{})
}

func newControlPlaneWorldWith(t *testing.T, opts testetcd.Options) (*world, *testetcd.Cluster) {
	opts.Members = 3
	w, etcd := newWorld(t, "n1"), testetcd.New(t, opts)
	for i, name := range numbered("cp", 3) {
		w.must(w.AddNodes(w.ctx, testcluster.Machine{
			Name: name, Addresses: []string{etcd.Members[i].PeerAddress}, Labels: map[string]string{cked.ControlPlaneLabel: ""},
		}))
	}
	configure(w, `cluster-etcd: {endpoints: ["`+strings.Join(etcd.Endpoints, `", "`)+`"]}`)
	return w, etcd
}

// awaitMembers waits until an etcd has these of its members and no others.
func awaitMembers(w *world, etcd *testetcd.Cluster, want ...*testetcd.Member) {
	w.t.Helper()
	w.eventually("the members", func() error {
		list, err := etcd.Client.MemberList(w.ctx)
		if err != nil {
			return err
		}
		var got, wanted []string
		for _, m := range list.Members {
			got = append(got, m.Name)
		}
		for _, m := range want {
			wanted = append(wanted, m.Name)
		}
		slices.Sort(got)
		return contains("["+strings.Join(got, " ")+"]", "["+strings.Join(wanted, " ")+"]")
	})
}

func TestAHealthyMemberStaysWhileAnotherIsDownAndTheDeadOneMayGo(t *testing.T) {
	w, etcd := newControlPlaneWorld(t)
	etcd.Members[2].Stop()
	powerOff(w, "cp3")
	w.serve()

	w.add("cp1", "--allow", "control-plane")

	w.awaitBlocker("cp1", cked.ReasonQuorum, "1 of 2 voters would be healthy")
	w.expect(1, "decommission approve cp1 --allow quorum", "quorum")
	equal(w, "cordoned", w.looks("cp1").Cordoned, false)
	w.ckecli("decommission", "cancel", "cp1")
	w.add("cp3", "--powered-off", "--wait")
	awaitMembers(w, etcd, etcd.Members[:2]...)
}

func TestTheNextLeaderFinishesANodeWhoseMemberIsGone(t *testing.T) {
	w, etcd := newControlPlaneWorld(t)
	direct, deleting := w.kubeconfig, make(chan struct{}, 1)
	intercept(w, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete {
			deleting <- struct{}{}
			<-w.ctx.Done()
		}
		return r.Method == http.MethodDelete
	})
	leader := spawn(w, "--session-ttl", "5s")
	awaitLeader(w)
	w.add("cp1")
	w.eventually("the delete is on its way", func() error { return contains(strings.Repeat("sent", len(deleting)), "sent") })
	awaitMembers(w, etcd, etcd.Members[1:]...)

	leader.end(syscall.SIGKILL)
	w.expect(1, "decommission cancel cp1", "it is removing")
	w.kubeconfig = direct
	w.serve()

	w.awaitDone("cp1", cked.Removed)
	awaitMembers(w, etcd, etcd.Members[1:]...)
}

func TestControlPlaneNodesGoOneAtATimeAndNeverBelowTheCount(t *testing.T) {
	w, _ := newControlPlaneWorld(t)
	configure(w, "")
	w.setCluster("decommission: {max_concurrent: 100%}")
	w.ckecli("constraints", "set", "control-plane-count", "2")
	w.serve()

	w.add("cp1", "cp2")

	w.awaitBlocker("cp1", cked.ReasonControlPlane, "etcdctl member remove")
	w.ckecli("decommission", "approve", "--all", "--allow", "control-plane")
	w.awaitDone("cp1", cked.Removed)
	w.awaitBlocker("cp2", cked.ReasonControlPlane, "control-plane-count is 2")
	w.ckecli("constraints", "set", "control-plane-count", "1")
	w.awaitDone("cp2", cked.Removed)
	w.add("cp3", "--allow", "control-plane")
	w.awaitBlocker("cp3", cked.ReasonControlPlane, "the last control-plane node")
}

func TestNodesWithOnlyAnEtcdRoleAreControlPlanes(t *testing.T) {
	w := newWorld(t, "n1")
	for name, role := range map[string]string{"e1": "etcd", "e2": "etcd", "e3": "etcd", "api": "controlplane"} {
		w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: name, Labels: map[string]string{"node-role.kubernetes.io/" + role: "true"}}))
	}
	w.setCluster("decommission: {max_concurrent: 100%}")
	w.serve()

	w.add("e1", "e2", "e3")
	w.add("api", "--allow", "control-plane")

	stayQueued(w, "e1", "e2", "e3", "api")
	w.awaitBlocker("e1", cked.ReasonControlPlane, "etcdctl member remove")
	w.ckecli("decommission", "approve", "--all", "--allow", "control-plane")
	w.awaitDone("e2", cked.Removed)
	w.awaitBlocker("e3", cked.ReasonControlPlane, "the last etcd node")
	w.awaitBlocker("api", cked.ReasonControlPlane, "the last control-plane node")
}

func TestANodeWithAMembersAddressIsAControlPlane(t *testing.T) {
	w, etcd := newControlPlaneWorld(t)
	for _, name := range numbered("cp", 3) {
		patchNode(w, name, `{"metadata":{"labels":{"`+cked.ControlPlaneLabel+`":null}}}`)
	}
	etcd.Members[2].Stop()
	w.serve()

	w.add("cp1")

	stayQueued(w, "cp1")
	w.awaitBlocker("cp1", cked.ReasonQuorum, "1 of 2 voters would be healthy")
	w.add("cp3", "--wait")
	awaitMembers(w, etcd, etcd.Members[:2]...)
}
