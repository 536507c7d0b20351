package roster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
)

// viewOf takes each Node as its name and then its addresses.
func viewOf(nodes ...string) *live.View {
	view := live.NewView()
	for _, text := range nodes {
		words, node := strings.Fields(text), &corev1.Node{}
		node.Name, node.Labels = words[0], map[string]string{corev1.LabelHostname: words[0]}
		for _, address := range words[1:] {
			node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Address: address})
		}
		view.Nodes.Put(node)
	}
	return view
}

func TestADoubtfulMatchIsNeverASureOne(t *testing.T) {
	view := viewOf("a 10.0.0.1 2001:DB8:0::1", "b.example.com 10.0.0.2 10.0.0.2 192.0.2.1", "c 10.0.0.3 192.0.2.1 a", "10.0.0.4")
	for _, c := range []struct {
		name             string
		list             []cked.Node
		listed, doubtful string
		absent           int
	}{
		{"a name outranks another Node's address", []cked.Node{{Hostname: "a"}}, "a", "", 0},
		{"the host name outranks the address", []cked.Node{{Hostname: "a", Address: "10.0.0.3"}}, "a", "", 0},
		{"by address", []cked.Node{{Address: "2001:db8::1"}, {Address: "10.0.0.2"}, {Address: "10.0.0.4"}}, "10.0.0.4 a b.example.com", "", 0},
		{"a shared address", []cked.Node{{Address: "192.0.2.1"}}, "", "b.example.com c", 0},
		{"a shared address and a sure name", []cked.Node{{Address: "192.0.2.1"}, {Hostname: "c"}}, "c", "b.example.com", 0},
		{"another name at its address", []cked.Node{{Hostname: "z", Address: "10.0.0.1"}}, "", "a", 0},
		{"with or without a domain", []cked.Node{{Hostname: "b"}, {Hostname: "c.example.com"}}, "", "b.example.com c", 0},
		{"twice", []cked.Node{{Hostname: "a"}, {Address: "10.0.0.1"}}, "", "a", 0},
		{"not registered", []cked.Node{{Hostname: "z"}}, "", "", 1},
		{"or not given its address yet", []cked.Node{{Address: "10.9.9.9"}}, "", "10.0.0.4", 1},
	} {
		r := New(view, &cked.Cluster{Nodes: c.list})
		listed, doubtful := slices.Sorted(maps.Keys(r.Listed)), slices.Sorted(maps.Keys(r.Doubtful))
		if strings.Join(listed, " ") != c.listed || strings.Join(doubtful, " ") != c.doubtful || len(r.Absent) != c.absent {
			t.Errorf("%s: listed %v, doubtful %v, absent %v", c.name, listed, doubtful, r.Absent)
		}
	}
}

func TestNodesAreFoundHoweverTheyAreSpelled(t *testing.T) {
	finder := NewFinder(viewOf("a 10.0.0.1 2001:db8::1 A.example.com", "b"))
	for word, want := range map[string]int{"A": 1, "[2001:DB8:0::1]": 1, "::ffff:10.0.0.1": 1, "a.Example.com": 1, "10.0.0.10": 0, "": 0} {
		if found := finder.Find(word); len(found) != want || want == 1 && found[0].Name != "a" {
			t.Errorf("%q: got %v", word, found)
		}
	}
	if named := finder.Named([]state.Listing{{Address: "10.0.0.1"}, {Hostname: "b.example.com"}}); !maps.Equal(named, map[string]bool{"a": true}) {
		t.Errorf("surely named: %v", named)
	}
	e := &cked.Entry{Node: "a", Machine: cked.Machine{Addresses: []string{"2001:DB8:0::1", "A"}}}
	if names := Names(e); !slices.Equal(names, []string{"a", "2001:db8::1"}) {
		t.Errorf("names: %v", names)
	}
}

func TestTheSelectorBoundsWhatIsManaged(t *testing.T) {
	for selector, want := range map[string]int{"": 2, corev1.LabelHostname + "=b": 1, "not a selector": 0} {
		if got := New(viewOf("a", "b"), &cked.Cluster{NodeSelector: selector}).Managed; len(got) != want {
			t.Errorf("%q manages %d", selector, len(got))
		}
	}
}

func TestTheMassGuardHoldsAWholeBatchOrNone(t *testing.T) {
	now := time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	recent, old := now.Add(-59*time.Minute), now.Add(-time.Hour)
	const queue = cked.Decommissions
	for _, c := range []struct {
		name    string
		limit   cked.Share
		earlier cked.Entry
		held    bool
	}{
		{"at the limit, rounded up", cked.Percent(25), cked.Entry{}, false},
		{"over it", cked.Count(1), cked.Entry{}, true},
		{"at 0", cked.Count(0), cked.Entry{}, true},
		{"one open for long", cked.Count(2), cked.Entry{Queue: queue, Status: cked.Draining, RequestedAt: old}, true},
		{"one done lately", cked.Count(2), cked.Entry{Queue: queue, Status: cked.Done, RequestedAt: recent}, true},
		{"one done long ago", cked.Count(2), cked.Entry{Queue: queue, Status: cked.Done, RequestedAt: old}, false},
		{"one approved", cked.Count(2), cked.Entry{Queue: queue, Status: cked.Queued, Approved: true}, false},
		{"one held", cked.Count(2), cked.Entry{Queue: queue, Status: cked.Held, HeldFor: cked.ReasonHold}, false},
		{"a reboot", cked.Count(2), cked.Entry{Queue: cked.Reboots, Status: cked.Queued}, false},
	} {
		st := state.New()
		st.Cluster.Decommission.ApproveAbove, st.Entries = c.limit, []*cked.Entry{&c.earlier}
		batch := []*cked.Entry{{Queue: queue}, {Queue: queue}, {Queue: queue, Approved: true}, {Queue: queue, HeldFor: cked.ReasonNeverListed}}
		for _, e := range batch {
			e.Status = cked.Queued
		}
		New(viewOf("a", "b", "c", "d", "e"), st.Cluster).GuardMass(st, batch, now)
		want := "|||never-listed"
		if c.held {
			want = "mass-removal|mass-removal||never-listed"
		}
		if got := fmt.Sprintf("%s|%s|%s|%s", batch[0].HeldFor, batch[1].HeldFor, batch[2].HeldFor, batch[3].HeldFor); got != want {
			t.Errorf("%s: held for %s", c.name, got)
		}
	}
}

func TestVirtualNodesDoNotRaiseTheMassGuard(t *testing.T) {
	view, st := viewOf("a", "b", "fargate", "aci", "tainted"), state.New()
	view.Node("fargate").Labels["eks.amazonaws.com/compute-type"] = "fargate"
	view.Node("aci").Labels["type"] = "virtual-kubelet"
	view.Node("tainted").Spec.Taints = []corev1.Taint{{Key: "virtual-kubelet.io/provider"}}
	st.Cluster.Decommission.ApproveAbove = cked.Percent(50)
	batch := []*cked.Entry{{Queue: cked.Decommissions, Status: cked.Queued}, {Queue: cked.Decommissions, Status: cked.Queued}}

	New(view, st.Cluster).GuardMass(st, batch, time.Time{})

	if batch[0].HeldFor != cked.ReasonMassRemoval {
		t.Error("both real nodes may go unapproved")
	}
}
