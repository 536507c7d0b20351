package strategy_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/round"
)

// checkMessages holds that each rule's sentence is among those of its scene.
func checkMessages(t *testing.T, messages func(*scene) []string, rules []rule) {
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			if got := messages(newScene(t, r.given...)); !slices.Contains(got, r.want) {
				t.Errorf("\n got: %s\nwant: %s", strings.Join(got, "\n      "), r.want)
			}
		})
	}
}

// blockersAndNotices returns the messages of two decisions, as the first may only change an entry.
func blockersAndNotices(s *scene) (messages []string) {
	for range 2 {
		d := s.step(0)
		for _, progress := range s.State.Progress {
			for _, b := range progress.Blockers {
				messages = append(messages, b.Message)
			}
		}
		if d.Notices != nil {
			for _, n := range *d.Notices {
				messages = append(messages, n.Message)
			}
		}
	}
	return slices.Compact(messages)
}

func others(edit func(*corev1.Node)) fact {
	return func(s *scene) {
		for _, name := range []string{"n2", "n3", "n4"} {
			node(name, edit)(s)
		}
	}
}

func taint(key string) func(*corev1.Node) {
	return func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

// localVolume binds the claim shop/data to a volume that only one node reaches.
func localVolume(on string) fact {
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{on}}}}
	return func(s *scene) {
		s.View.Volumes.Put(&live.Volume{
			Name: "disk", Claim: live.Key{Namespace: "shop", Name: "data"}, Bound: true, Affinity: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		})
	}
}

func claimsData(p *live.Pod) { p.Claims = []string{"data"} }

func editBudget(name string, edit func(*live.Budget)) fact {
	return func(s *scene) {
		b := *s.View.Budgets.Get(live.Key{Namespace: "shop", Name: name})
		edit(&b)
		s.View.Budgets.Put(&b)
	}
}

func TestWhatAClosedGateSays(t *testing.T) {
	queued, alerts := entry("n1", marked), settings("alerts: {url: 'http://127.0.0.1:9090'}")
	read := func(err error, firing ...string) fact {
		return func(s *scene) { s.Alerts.At, s.Alerts.Value, s.Alerts.Err = now, firing, err }
	}
	etcd := func(edit func([]cked.Member)) []fact {
		return given(plane("n1"), plane("n2"), plane("n3"), plane("n4"), members("n1", "n2", "n3", "n4"), func(s *scene) { edit(s.Members.Value) }, queued)
	}
	alarm := func(kind string) []fact {
		return etcd(func(all []cked.Member) {
			for i := range all {
				all[i].Alarms = []cked.MemberAlarm{{MemberID: 1, Kind: kind}}
			}
		})
	}
	rebooting, roomy := entry("n2", drained, reboot, ran(cked.OutcomeOK, 0)), file("reboot: {reboot_command: [cycle], max_concurrent_reboots: 3}\ndecommission: {max_concurrent: 3}")
	checkMessages(t, blockersAndNotices, []rule{
		{"alerts unread", given(alerts, queued), "Prometheus has not been read yet; it waits until Prometheus shows no matching alert"},
		{"alerts unreadable", given(alerts, read(errors.New("connection refused")), queued), "it waits for as long as Prometheus cannot be read: connection refused"},
		{"alerts firing", given(alerts, read(nil, "CephDegraded", "DiskFull"), queued), "firing: CephDegraded and DiskFull; it waits until no matching alert fires"},
		{"etcd full", alarm("NOSPACE"),
			"etcd takes no writes, because member n2 has raised the alarm NOSPACE; make room with `etcdctl compaction REVISION` and `etcdctl defrag --cluster`, or raise --quota-backend-bytes, and then run `etcdctl alarm disarm`; `etcdctl alarm list` shows the alarms"},
		{"etcd corrupt", alarm("CORRUPT"),
			"etcd takes no writes, because member n2 has raised the alarm CORRUPT; replace that member or restore its data, and then run `etcdctl alarm disarm`; `etcdctl alarm list` shows the alarms"},
		{"two members", etcd(func(all []cked.Member) { all[1].PeerURLs = all[0].PeerURLs }),
			"both members 0 and 1 have this node's address; remove the stale one with etcdctl"},
		{"a member elsewhere", etcd(func(all []cked.Member) { all[0].PeerURLs = []string{"https://192.0.2.1:2380"} }),
			"member 0 has this node's name but none of its addresses; remove it with etcdctl if it is this node's"},
		{"two control planes", given(roomy, plane("n1"), plane("n2"), rebooting, entry("n1", marked, reboot)), "control-plane nodes go one at a time; it waits until n2 finishes"},
		{"a worker beside one", given(roomy, plane("n2"), rebooting, entry("n1", marked, reboot)), "no worker reboots beside a control-plane node; it waits until n2 finishes"},
		{"a control plane down", given(commands, plane("n1"), plane("n2"), entry("n1", drained, reboot), down("n2")),
			"this control-plane node is not Ready, and no other goes down until it is mended or retired"},
		{"nodes down", given(commands, down("n2", "n3"), entry("n1", marked, reboot)),
			"these nodes are not Ready and in no queue: n2 and n3; the limit is 0, so it waits until they recover or are queued"},
		{"sabakan silent", given(func(s *scene) { s.State.Sabakan.WritesCluster = true }, entry("n1", marked, func(e *cked.Entry) { e.Source = cked.FromSabakan })),
			"sabakan has not answered since its settings changed; see `ckecli status`"},
		{"rollout gone", given(entry("n1", marked, func(e *cked.Entry) { e.Rollout = &cked.RolloutRef{Name: "kernel"} })),
			"its rollout is gone or unreadable; `ckecli decommission cancel n1` drops the entry"},
		{"another tool", given(commands, node("n1", taint("karpenter.sh/disrupted")), entry("n1", marked, reboot)),
			"another tool is working on this node, which has the taint karpenter.sh/disrupted; it waits until that is gone"},
		{"own host", given(roomy, func(s *scene) { s.StateNode = "n1" }, rebooting, entry("n1", marked, reboot)),
			"cked runs on this node, so it reboots last; it waits until no other reboot can run"},
	})
}

func TestWhatAnEntryThatWaitsSays(t *testing.T) {
	unbound := func(address string) fact {
		return entry("n1", requested, reboot, func(e *cked.Entry) { e.Node, e.Address, e.Machine = address, address, cked.Machine{} })
	}
	cni := func(s *scene) {
		s.View.DaemonSets.Put(live.DaemonSetOf(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "cni"}}))
		s.State.Entries[0].Attempt.DaemonSets = []cked.ObjectName{{Namespace: "kube-system", Name: "cni"}}
	}
	booted := node("n1", func(n *corev1.Node) { n.Status.NodeInfo.BootID = "new" })
	failed := func(e *cked.Entry) { e.Attempt.Run.Failure = "reboot_command: exit status 1" }
	rebooted := entry("n1", drained, reboot, ran(cked.OutcomeOK, 0))
	crowd := given(file("procedures: {kernel: {command: [update], skip_if: [current]}}"))
	for i := range 17 {
		name := fmt.Sprint("w", i)
		crowd = append(crowd, registers(name, name), entry(name, requested, maintenance("kernel")))
	}
	checkMessages(t, blockersAndNotices, []rule{
		{"no Node", given(commands, unbound("192.0.2.1")), "no Node has this name or address; `ckecli reboot-queue cancel 0` drops the entry"},
		{"two Nodes", given(commands, at("n1", "192.0.2.1"), at("n2", "192.0.2.1"), unbound("192.0.2.1")),
			"several Nodes have this address; delete the stale Node, or drop the entry with `ckecli reboot-queue cancel 0`"},
		{"an unmanaged Node", given(file("node_selector: pool=a\nreboot: {reboot_command: [cycle]}"), unbound("n2")),
			"node_selector leaves this Node out; widen the selector, or drop the entry with `ckecli reboot-queue cancel 0`"},
		{"a Node that is taken", given(commands, rebooted, deleted("n1"), registers("n5", "a"), at("n5", "n1"), entry("n5", secured)),
			"the machine has registered as this Node, which a decommission is working on; it waits until that ends"},
		{"rebooting", given(commands, rebooted, down("n1")),
			"it is rebooting, and not Ready yet; if it stays down, repair it, or give up on it with `ckecli reboot-queue cancel 0` once it is overdue"},
		{"no new boot", given(commands, rebooted),
			"it exited 0 at 2026-06-01T12:00:00Z, but the Node has no new bootID yet; reboot the machine, or give up on it with `ckecli reboot-queue cancel 0` once it is overdue"},
		{"cancelled while rebooting", given(commands, rebooted, onlyEntry(is(cked.Cancelling))),
			"its command has run, so it keeps its slot until the machine is back; it is overdue at 2026-06-01T12:15:00Z"},
		{"a retry", given(file("reboot: {reboot_command: [cycle], command_retries: 1, command_interval: 30}"), entry("n1", drained, reboot, ran(cked.OutcomeFailed, 0), failed)),
			"reboot_command: exit status 1; it is run again at 2026-06-01T12:00:30Z"},
		{"no daemon yet", given(commands, rebooted, onlyEntry(back), booted, node("n1", marks.AdmitDaemons), cni),
			"it had a Ready pod on this node, and has none yet; `ckecli reboot-queue approve n1 --allow node-not-working` waives this"},
		{"deleted in maintenance", given(entry("n1", drained, maintenance(""), is(cked.InMaintenance)), deleted("n1")),
			"its Node has been deleted, and the entry keeps its slot until the machine registers again; `ckecli maintenance cancel n1` gives up on it"},
		{"lent out", given(entry("n1", drained, maintenance(""), is(cked.InMaintenance)), entry("n1", requested)),
			"the node is busy with maintenance entry 0; if the machine is not coming back, `ckecli maintenance cancel n1` ends that entry"},
		{"a wipe nobody approved", given(file("procedures: {kernel: {command: [update], destroys_data: true}}"),
			entry("n1", marked, maintenance("kernel"), func(e *cked.Entry) { e.Source, e.Approved = cked.FromNodeRequest, false })),
			"its procedure now destroys data; set spec.approved on its NodeRequest, or run `ckecli maintenance approve n1`"},
		{"many questions", crowd, "at most 16 nodes run it at a time, and this one waits for its turn"},
		{"a budget that fails", given(pod("web-1", "n1"), budget("web", 0), editBudget("web", func(b *live.Budget) { b.Failure = "no scale subresource" }), entry("n1", secured)),
			"can never pass: Kubernetes cannot work it out (no scale subresource); use a whole number for minAvailable"},
		{"a budget with no limit", given(pod("web-1", "n1"), budget("web", 0), editBudget("web", func(b *live.Budget) { b.Expected = 0 }), entry("n1", secured)),
			"can never pass: it has neither minAvailable nor maxUnavailable, and Kubernetes then allows no eviction; set one of them, or delete it"},
		{"a budget of no pods", given(pod("web-1", "n1"), budget("web", 0), editBudget("web", func(b *live.Budget) { b.Expected, b.MaxUnavailable = 0, new(intstr.FromInt(1)) }), entry("n1", secured)),
			"can never pass as it stands: it expects no pods, as when their workload is scaled to zero; scale that up, or delete the budget"},
		{"a slot that nothing works on", given(commands, rebooted, entry("n2", marked), func(s *scene) {
			s.Scope = round.ScopeOf(state.Run{Nodes: []string{"n2"}, Queue: cked.Decommissions, Entries: []int64{1}})
		}), "n1 is cordoned and holds a slot, but nothing is working on its reboot; start a server to finish it"},
		{"a login that has expired", given(entry("n1", admitted), func(s *scene) { s.fail(s.step(0), 0, apierrors.NewUnauthorized("Unauthorized"), func() {}) }),
			"Unauthorized; renew the credentials in cked's kubeconfig, which it then reads again"},
		{"cut off", given(func(s *scene) { s.View.Outage = errors.New("cannot watch pods: connection refused") }),
			"cannot watch pods: connection refused; what cked shows of the cluster may be out of date. Check the API server, and cked's route, credentials and role"},
		{"a bad file", given(func(s *scene) {
			s.State.ClusterFile = &state.ClusterFile{Path: "cluster.yml", Host: "boot-0", Problem: "line 3: unknown field"}
		}),
			"the settings stay as they were, because cluster.yml on boot-0 was not applied: line 3: unknown field"},
		{"no hostname", given(file("nodes: [{hostname: n1}, {hostname: n2}, {hostname: n3}, {hostname: n4}]"), node("n1", func(n *corev1.Node) { delete(n.Labels, corev1.LabelHostname) })),
			"it has registered, but has no kubernetes.io/hostname label yet"},
	})
}

// timelines returns the timelines of the entries that a decision stores, and its notices.
func timelines(s *scene) (messages []string) {
	d := strategy.DecideOps(s.Snapshot, nil, now)
	for _, e := range d.Entries {
		for _, event := range e.Timeline {
			if event.Message != "" {
				messages = append(messages, event.Message)
			}
		}
	}
	if d.Notices != nil {
		for _, n := range *d.Notices {
			messages = append(messages, n.Message)
		}
	}
	return messages
}

func TestWhyAnEntryIsMadeHeldOrWithdrawn(t *testing.T) {
	const three, four = "nodes: [{hostname: n2}, {hostname: n3}, {hostname: n4}]\n", "nodes: [{hostname: n1}, {hostname: n2}, {hostname: n3}, {hostname: n4}]"
	from := func(source cked.Source) func(*cked.Entry) {
		return func(e *cked.Entry) { e.Source, e.Approved = source, false }
	}
	unlisted := entry("n1", marked, from(cked.FromCluster), func(e *cked.Entry) { e.NeverListed = true })
	held := func(e *cked.Entry) { e.Hold(cked.ReasonNeverListed, cked.Event{At: earlier}) }
	twice := given(at("n1", "192.0.2.1"), file("nodes: [{hostname: n1}, {address: 192.0.2.1}, {hostname: n2}, {hostname: n3}, {hostname: n4}]"))
	triggered := entry("n1", marked, reboot, from(cked.FromTrigger), func(e *cked.Entry) { e.Trigger = &cked.TriggerRef{Name: "r"} })
	trigger := func(action string) fact {
		return file("reboot: {reboot_command: [cycle]}\ntriggers: [{name: r, when: {label: sick}, action: " + action + "}]")
	}
	checkMessages(t, timelines, []rule{
		{"dropped", given(file(four), file(three)), "it was dropped from the node list"},
		{"too many", given(file(four), file(three+"decommission: {approve_above: 0}")),
			"1 of 4 nodes would be retired with no approval, and approve_above is 0"},
		{"listed twice", twice,
			"both n1 and 192.0.2.1 in the node list name it; drop one"},
		{"in doubt", twice, "it is not surely in the node list"},
		{"listed", given(file(four), unlisted), "it is in the node list"},
		{"no list", given(unlisted), "there is no node list any more"},
		{"approval", given(file(three), unlisted), "unlisted nodes need approval now"},
		{"sabakan's list", given(file(three), unlisted, onlyEntry(held), func(s *scene) { s.State.Sabakan.WritesCluster = true }), "sabakan writes the node list"},
		{"in doubt again", append(slices.Clone(twice), unlisted), "it may be in the node list after all"},
		{"out already", given(trigger("reboot"), entry("n1", drained, repair, ended(cked.Failed)), triggered), "another entry has taken the node out of service"},
		{"no provider", given(down("n1"), entry("n1", marked, from(cked.FromProvider))), "there is no provider any more"},
		{"no trigger", given(commands, triggered), "cluster.yml no longer has the trigger r"},
		{"other work", given(trigger("maintenance"), triggered), "the trigger r asks for other work now"},
		{"no cause", given(trigger("reboot"), triggered), "the Node no longer has the label sick"},
		{"an outage", given(replica("web-1", "n1", 1), entry("n1", marked)),
			"ReplicaSet shop/web will have no Ready replica: it has one Ready replica, and only a Deployment can start the replacement first"},
	})
}
