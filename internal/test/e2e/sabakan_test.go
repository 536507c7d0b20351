package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster/testsabakan"
)

const template = "nodes: [{control_plane: true}, {labels: {from: template}}]\n"

// newSabakanWorld returns a cluster, and a sabakan in which each node's name is its serial.
func newSabakanWorld(t *testing.T, nodes ...string) (*world, *testsabakan.Server) {
	w, saba := newWorld(t, nodes...), testsabakan.New(t)
	w.interval = 200 * time.Millisecond
	for i, name := range nodes {
		saba.Put(testsabakan.Machine{Serial: name, IPv4: []string{w.address(name)}, Rack: 7, IndexInRack: i})
	}
	w.ckecli("sabakan", "set-url", saba.URL)
	return w, saba
}

func setTemplate(w *world, more string) {
	w.t.Helper()
	w.ckecli("sabakan", "set-template", w.file("template.yml", template+more))
}

func inState(state string) func(*testsabakan.Machine) {
	return func(m *testsabakan.Machine) { m.State = state }
}

// awaitPolls waits until sabakan has been asked often enough for what it now says to have been acted on.
func awaitPolls(w *world, saba *testsabakan.Server) {
	w.t.Helper()
	want := saba.Requests() + 6
	w.eventually("sabakan is asked again", func() error {
		if got := saba.Requests(); got < want {
			return fmt.Errorf("it has had %d of %d requests", got, want)
		}
		return nil
	})
}

func awaitMachine(w *world, saba *testsabakan.Server, serial, state string) {
	w.t.Helper()
	w.eventually(serial+" is "+state, func() error { return contains(saba.Get(serial).State, state) })
}

func revisionOf(w *world, key string) int64 {
	w.t.Helper()
	resp, err := w.etcd.Client.Get(w.ctx, "/cked/"+key)
	w.must(err)
	return resp.Kvs[0].ModRevision
}

func TestSabakanLabelsTheNodesAndAnUnchangedReplyWritesNothing(t *testing.T) {
	w, saba := newSabakanWorld(t, "n1", "n2")
	saba.Edit(func(m *testsabakan.Machine) { m.Labels = map[string]string{"product": "r630", "note": "has spaces"} }, "n1")
	setTemplate(w, "")
	w.serve()

	awaitLabel(w, "n1", "sabakan.cke.cybozu.com/product", "r630")

	w.must(contains(fmt.Sprint(w.looks("n1")), "from:template", "topology.kubernetes.io/zone:rack7", "node-role.kubernetes.io/worker:true", "cke.cybozu.com/serial:n1"))
	awaitPhase(w, "completed", "last_success", "Kubernetes would reject the label", "has spaces")
	w.expect(0, "sabakan get-url", saba.URL+"/graphql")
	w.expect(1, "cluster set "+w.file("cluster.yml", listing("n1")), "sabakan")
	stored := revisionOf(w, "cluster")
	awaitPolls(w, saba)
	equal(w, "the revision of cluster", revisionOf(w, "cluster"), stored)
	equal(w, "patches", patches(w, "n1"), 1)

	saba.Edit(inState("UNREACHABLE"), "n2")
	awaitTaints(w, "n2", "cke.cybozu.com/state=unreachable:NoSchedule")
	saba.Edit(inState("HEALTHY"), "n2")
	awaitTaints(w, "n2")
	equal(w, "entries", len(w.entries()), 0)
}

func TestARetiringMachineIsDrainedRemovedAndWrittenBack(t *testing.T) {
	w, saba := newSabakanWorld(t, "n1", "n2", "n3", "n4")
	w.protectedApp("web", 8, "1")
	saba.Edit(func(m *testsabakan.Machine) { m.HasKeys = true }, "n1")
	address, report := w.address("n1"), watchReady(w)
	setTemplate(w, "sabakan: {write_back: true}")
	w.serve()

	saba.Edit(inState("RETIRING"), "n1")

	equal(w, "source", w.awaitDone("n1", cked.Removed).Source, cked.FromSabakan)
	equal(w, "fewest Ready", report().Fewest["web"], 7)
	w.eventually("the refusal", func() error { return contains(w.ckecli("status"), "encryption key") })
	saba.Edit(func(m *testsabakan.Machine) { m.HasKeys = false }, "n1")
	awaitMachine(w, saba, "n1", "RETIRED")

	w.must(w.RestartKubelet(w.ctx, "n1"))
	w.awaitBlocker("n1", cked.ReasonReturned)
	awaitPolls(w, saba)
	w.awaitBlocker("n1", cked.ReasonReturned)
	equal(w, "n1 is listed", contains(w.ckecli("cluster", "get"), "address: "+address+"\n") == nil, false)

	w.add("n2", "--wait")
	awaitMachine(w, saba, "n2", "RETIRED")
}

func TestABadOrShortReplyOfSabakanRetiresNothingUnapproved(t *testing.T) {
	w, saba := newSabakanWorld(t, "n1", "n2", "n3", "n4")
	setTemplate(w, "")
	w.serve()
	awaitLabel(w, "n4", "from", "template")
	stored := revisionOf(w, "cluster")

	for words, fault := range map[string]http.HandlerFunc{
		"no machine":   testsabakan.Reply(http.StatusOK, `{"data":{"searchMachines":[]}}`),
		"out of luck":  testsabakan.Reply(http.StatusOK, `{"data":null,"errors":[{"message":"out of luck"}]}`),
		"500 Internal": testsabakan.Reply(http.StatusInternalServerError, "oops"),
		"JSON":         testsabakan.Reply(http.StatusOK, `{"data":{"searchMachines":[{"spec":`),
	} {
		saba.Break(fault)
		awaitPhase(w, "completed", "last_error", words)
		awaitPolls(w, saba)
	}
	equal(w, "the revision of cluster", revisionOf(w, "cluster"), stored)
	equal(w, "entries", len(w.entries()), 0)

	saba.Break(nil)
	half := saba.Delete("n1", "n2")
	w.awaitBlocker("n1", cked.ReasonMissingFromInventory)
	w.awaitBlocker("n2", cked.ReasonMissingFromInventory)
	equal(w, "the labels of n1 stay", w.looks("n1").Labels["from"], "template")
	saba.Put(half...)
	awaitStatus(w, "n1", cked.Cancelled)

	saba.Edit(inState("RETIRING"), "n2", "n3", "n4")
	w.awaitBlocker("n4", cked.ReasonMassRemoval)
	equal(w, "cordoned", w.looks("n4").Cordoned, false)
	w.never("delete", "nodes")
}

func TestASabakanThatHangsDelaysNoDrain(t *testing.T) {
	w, saba := newSabakanWorld(t, "n1", "n2")
	setTemplate(w, "sabakan: {write_back: true}")
	w.serve()
	awaitLabel(w, "n1", "from", "template")

	saba.Break(func(http.ResponseWriter, *http.Request) { <-w.ctx.Done() })

	w.add("n1", "--wait")
	equal(w, "the state of n1", saba.Get("n1").State, "HEALTHY")
}

func TestSabakanRetiresNothingWhileTooFewOfItsMachinesAreNodes(t *testing.T) {
	w, saba := newSabakanWorld(t, "n1", "n2", "n3")
	saba.Put(testsabakan.Machine{Serial: "absent", IPv4: []string{"192.0.2.7"}})
	saba.Edit(inState("RETIRING"), "n1")
	setTemplate(w, "")

	w.serve()

	w.awaitBlocker("n1", cked.ReasonUnhealthyCluster, "minimum-workers-rate", "2 of sabakan's 3")
	w.ckecli("constraints", "set", "minimum-workers-rate", "60")
	w.awaitDone("n1", cked.Removed)
}
