package capacity

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/model/live"
)

const fits = ""

// expect checks that a node's pods fit, or that the first misfit's reason contains want.
func expect(t *testing.T, m *Model, node, want string) {
	t.Helper()
	switch misfits := place(m, node); {
	case len(misfits) == 0 && want != fits:
		t.Errorf("the pods of %s fit; want %q", node, want)
	case len(misfits) > 0 && (want == fits || !strings.Contains(misfits[0].Why, want)):
		t.Errorf("%s does not fit: %s\nwant %q", misfits[0].Pod.Key, misfits[0].Why, want)
	}
}

// retirement is a cluster with a candidate, "old", to which build adds the rest.
type retirement struct {
	name  string
	build func(w *world)
	want  string
}

func retire(t *testing.T, cases []retirement) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld()
			w.nodes("old", labelled(zone, "east"))
			c.build(w)
			expect(t, New(w.view, among("old", "queued")), "old", c.want)
		})
	}
}

func TestWhichNodesAreRoom(t *testing.T) {
	only := func(name string, options ...nodeOption) func(*world) {
		return func(w *world) { w.nodes(name, options...); w.pods("web", "old", tolerates("")) }
	}
	const other = "1 node is being removed by another tool, 1 is retiring; add a node"
	retire(t, []retirement{
		{"a Ready node", only("a"), fits},
		{"not the candidate itself", only(""), "1 node is retiring; add a node"},
		{"not a queued node", only("queued"), "2 nodes are retiring; add a node"},
		{"not a cordoned node", only("a", cordon), "1 node is cordoned, 1 is retiring; uncordon a node, or add one"},
		{"not an unready node", only("a", func(n *corev1.Node) { n.Status.Conditions = nil }), "1 node is not Ready"},
		{"not a node being deleted", only("a", func(n *corev1.Node) { n.DeletionTimestamp = &metav1.Time{} }), other},
		{"not Karpenter's", only("a", tainted("karpenter.sh/disrupted", "", "NoSchedule")), other},
		{"not the autoscaler's", only("a", tainted("ToBeDeletedByClusterAutoscaler", "1", "NoSchedule")), other},
		{"not the autoscaler's candidate", only("a", tainted("DeletionCandidateOfClusterAutoscaler", "1", "PreferNoSchedule")), other},
	})
}

func TestRequests(t *testing.T) {
	// beside has a pod of 3 CPUs move to a node where another asks for 2.
	beside := func(node string, options ...podOption) func(*world) {
		return func(w *world) {
			w.nodes("a")
			w.pods("db", node, append(options, cpu("2"))...)
			w.pods("web", "old", cpu("3"))
		}
	}
	unschedulable := func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no node"}}
	}
	retire(t, []retirement{
		{"a running pod takes room", beside("a"), "1 node lacks cpu, 1 is retiring; add a node, or lower requests for cpu"},
		{"a terminating pod takes room", beside("a", terminating), "lacks cpu"},
		{"a finished pod takes none", beside("a", inPhase(corev1.PodSucceeded)), fits},
		{"a pod about to be bound takes room", beside("-"), "lacks cpu"},
		{"an unschedulable pod takes none", beside("-", unschedulable), fits},
		{"a Pending pod of the candidate does not block", beside("old", inPhase(corev1.PodPending)), fits},
		{"an exact fit", func(w *world) { w.nodes("a"); w.pods("web", "old old", cpu("2")) }, fits},
		{"room is not pooled across nodes", func(w *world) {
			w.nodes("a b c")
			w.pods("db", "a b c", cpu("2"))
			w.nodes("d e", tainted("dedicated", "db", "NoSchedule"))
			w.pods("web", "old", cpu("3"))
		}, "3 nodes lack cpu, 2 have the taint dedicated=db, 1 is retiring; add a node, or lower requests for cpu"},
		{"large pods go first", func(w *world) {
			w.nodes("a b")
			w.pods("api", "old old", cpu("1"))
			w.pods("web", "old old", cpu("3"))
		}, fits},
		{"memory", func(w *world) { w.nodes("a"); w.pods("web", "old", asks("memory", "17Gi")) }, "lacks memory"},
		{"ephemeral storage", func(w *world) { w.nodes("a"); w.pods("web", "old", asks("ephemeral-storage", "1Gi")) }, "lacks ephemeral-storage"},
		{"the pod count", func(w *world) { w.nodes("a", offers("pods", "2")); w.pods("web", "a old old") }, "has too many pods"},
		{"an extended resource runs out", func(w *world) {
			w.nodes("a", offers(gpu, "2"))
			w.nodes("b")
			w.pods("train", "a old old", asks(gpu, "1"))
		}, "2 nodes lack example.com/gpu"},
		{"a pod with an extended resource gets its node first", func(w *world) {
			w.nodes("a", offers(gpu, "1"))
			w.nodes("b")
			w.pods("train", "old", asks(gpu, "1"), cpu("2"))
			w.pods("web", "old", cpu("3"))
		}, fits},
		{"overcommit in what is not asked for", func(w *world) { w.nodes("a"); w.pods("db", "a", cpu("5")); w.pods("web", "old") }, fits},
	})
}

func TestNodeRules(t *testing.T) {
	onto := func(node nodeOption, options ...podOption) func(*world) {
		return func(w *world) {
			w.nodes("a", node)
			w.volume("data", zone, "east", false)
			w.volume("scratch", host, "old", true)
			w.pods("proxy", "a", listens("10.0.0.1", 80, "TCP"))
			w.pods("web", "old", options...)
		}
	}
	east, west := labelled(zone, "east"), labelled(zone, "west")
	retire(t, []retirement{
		{"NoExecute", onto(tainted("sick", "", "NoExecute")), "has the taint sick,"},
		{"a tolerated taint", onto(tainted("dedicated", "db", "NoSchedule"), tolerates("dedicated")), fits},
		{"PreferNoSchedule", onto(tainted("spot", "", "PreferNoSchedule")), fits},
		{"a selector that matches", onto(east, selects(zone, "east")), fits},
		{"a selector that does not", onto(west, selects(zone, "east")), "does not match its node selector"},
		{"node affinity", onto(west, requires(zone, "NotIn", "west")), "does not match its node selector or affinity"},
		{"a volume in reach", onto(east, mounts("data")), fits},
		{"a volume in another zone", onto(west, mounts("data")), "cannot reach its volume"},
		{"an ephemeral volume is made anew", onto(west, mounts("scratch")), fits},
		{"a host port on all addresses", onto(east, listens("", 80, "")), "has host port 80/TCP in use"},
		{"a host port on another address", onto(east, listens("10.0.0.2", 80, "TCP")), fits},
		{"a host port of another protocol", onto(east, listens("", 80, "UDP")), fits},
	})
}

func TestPodAffinity(t *testing.T) {
	elsewhere := func(p *corev1.Pod) { p.Namespace = "bank" }
	across := func(term func(*corev1.PodAffinityTerm)) func(*world) {
		return func(w *world) {
			w.nodes("a")
			w.view.Namespaces.Put(&live.Namespace{Name: "bank", Labels: map[string]string{"app": "money"}})
			w.pods("db", "a", elsewhere)
			w.pods("web", "old", avoids("db", host, term))
		}
	}
	const crowded = "would break its anti-affinity by "
	retire(t, []retirement{
		{"one replica a node, with a node to spare", func(w *world) { w.nodes("a b"); w.pods("web", "old a", avoids("web", host)) }, fits},
		{"one replica a node, with none to spare", func(w *world) { w.nodes("a"); w.pods("web", "old a", avoids("web", host)) }, crowded + host},
		{"a pod does not repel its replacement", func(w *world) {
			w.nodes("a", labelled(zone, "east"))
			w.pods("web", "old", avoids("web", zone))
		}, fits},
		{"a resident's anti-affinity", func(w *world) {
			w.nodes("a")
			w.pods("db", "a", avoids("web", host))
			w.pods("web", "old")
		}, "would break another pod's anti-affinity"},
		{"a moved pod's anti-affinity", func(w *world) {
			w.nodes("a")
			w.pods("db", "old", cpu("1"), avoids("web", host))
			w.pods("web", "old")
		}, "would break another pod's anti-affinity"},
		{"a pod on a queued node still repels", func(w *world) {
			w.nodes("a queued", labelled(zone, "west"))
			w.pods("web", "old queued", avoids("web", zone))
		}, crowded + zone},
		{"a term sees its own namespace", across(func(*corev1.PodAffinityTerm) {}), fits},
		{"a term that names a namespace", across(func(t *corev1.PodAffinityTerm) { t.Namespaces = []string{"bank"} }), crowded},
		{"a term that selects a namespace", across(func(t *corev1.PodAffinityTerm) { t.NamespaceSelector = podsOf("money") }), crowded},
		{"no room beside the pod it seeks", func(w *world) {
			w.nodes("a b")
			w.pods("db", "a", cpu("4"))
			w.pods("web", "old", cpu("1"), seeks("db", host))
		}, "1 node lacks the pods that its affinity by " + host + " asks for, 1 lacks cpu"},
		{"pods follow one another", func(w *world) {
			w.nodes("a")
			w.pods("api", "old", seeks("cache", host))
			w.pods("cache", "old", seeks("db", host))
			w.pods("db", "old")
		}, fits},
		{"the only one of its kind", func(w *world) { w.nodes("a"); w.pods("web", "old", seeks("web", host)) }, fits},
		{"replicas that hold each other to a node", func(w *world) { w.nodes("a"); w.pods("web", "old old", seeks("web", host)) }, "its affinity"},
		{"replicas that hold each other to a zone", func(w *world) {
			w.nodes("a", labelled(zone, "east"))
			w.pods("web", "old old", seeks("web", zone))
		}, fits},
	})
}

func TestSpread(t *testing.T) {
	nine := func(options ...podOption) func(*world) {
		return func(w *world) { w.nodes("a b"); w.pods("web", "old old old a a a b b b", options...) }
	}
	// zones has replicas that keep out of a third zone.
	zones := func(options ...spreadOption) func(*world) {
		return func(w *world) {
			w.nodes("a", labelled(zone, "east"))
			w.nodes("b", labelled(zone, "west"))
			w.pods("web", "old a", requires(zone, "In", "east"), spreads(zone, options...))
		}
	}
	// rollout has one replica of a new revision move to a node full of the old one.
	rollout := func(options ...podOption) func(*world) {
		return func(w *world) {
			w.nodes("a")
			w.pods("web", "a a", revision("1"))
			w.pods("web", "old", options...)
		}
	}
	retire(t, []retirement{
		{"the cordoned node still counts", nine(spreads(host)), "2 nodes would break its spread by kubernetes.io/hostname, 1 is retiring; " +
			"a cordoned node still counts as a domain, so set nodeTaintsPolicy: Honor on the constraint"},
		{"unless taints are honored", nine(spreads(host, honorTaints)), fits},
		{"and not tolerated", nine(spreads(host, honorTaints), tolerates("")), "so stop the pod tolerating its taints"},
		{"too few domains are left", nine(spreads(host, honorTaints, minDomains(3))), "or lower minDomains"},
		{"both would have to change", nine(spreads(host, minDomains(3))), "so lower minDomains and set nodeTaintsPolicy: Honor"},
		{"nodes without the label", nine(spreads(zone)), "2 nodes lack the label zone"},
		{"a zone that the pod keeps out of", zones(), fits},
		{"counts if node affinity is ignored", zones(ignoreAffinity), "add a node where there are the fewest of these pods, or raise maxSkew"},
		{"all revisions count", rollout(revision("2"), spreads(host)), "its spread"},
		{"matchLabelKeys counts one", rollout(revision("2"), spreads(host, perRevision)), fits},
		{"terminating pods do not count", func(w *world) {
			w.nodes("a")
			w.pods("web", "a", terminating)
			w.pods("web", "old", spreads(host))
		}, fits},
		{"a full queued node holds the floor down", func(w *world) {
			w.nodes("a queued")
			w.pods("db", "queued", cpu("4"))
			w.pods("web", "old a", cpu("1"), spreads(host, honorTaints))
		}, "its spread"},
	})
}

func TestAdmittedNodesShareTheRoom(t *testing.T) {
	w := newWorld()
	w.nodes("a first second third fourth")
	w.nodes("draining", cordon)
	w.pods("db", "draining", cpu("1"))
	w.pods("huge", "draining", cpu("5"))
	w.pods("web", "first second second third", cpu("1500m"))
	w.pods("tiny", "fourth", cpu("1m"))
	m := New(w.view, among("draining", "first", "second", "third", "fourth"))

	m.Reserve(w.view.Node("draining"), moving(w.view, "draining"))
	expect(t, m, "first", fits)
	expect(t, m, "second", "lacks cpu")
	expect(t, m, "third", fits)
	expect(t, m, "fourth", "lacks cpu")
}

func TestQueuedNodesDoNotWaitForEachOther(t *testing.T) {
	for cpus, want := range map[string]string{"500m": fits, "1": "lacks cpu"} {
		w := newWorld()
		w.nodes("a first second")
		w.pods("web", "a a first first second second", cpu(cpus), spreads(host, honorTaints))
		m := New(w.view, among("first", "second"))
		expect(t, m, "first", fits)
		expect(t, m, "second", want)
	}
}
