package strategy_test

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/server/strategy"
)

// planned returns what a plan of the scene's entries says.
func planned(s *scene) (messages []string) {
	forecasts, harms := strategy.Plan(s.Snapshot, s.State.Entries, now)
	for _, f := range forecasts {
		for _, b := range f.Blockers {
			messages = append(messages, b.Message)
		}
		for _, p := range f.Pods {
			messages = append(messages, p.Why)
		}
	}
	for _, h := range harms {
		messages = append(messages, strings.Join(append([]string{h.Why, h.Fix}, h.Commands...), " | "))
	}
	return messages
}

func previewed(s *scene) []string {
	p := strategy.PreviewCluster(s.Snapshot, now)
	messages := p.Changes["n1"]
	for _, n := range p.Notices {
		messages = append(messages, n.Message)
	}
	return messages
}

func TestAPlanDoesNotAdviseApprovingAnEntryThatIsNotStored(t *testing.T) {
	s := newScene(t, entry("n1", requested), pod("web-1", "n1"), others(taint("gpu")))
	proposed := s.State.Entries
	s.State.Entries = nil
	forecasts, _ := strategy.Plan(s.Snapshot, proposed, now)
	if b := forecasts[0].Blockers[0]; !strings.HasSuffix(b.Message, "; --allow capacity waives this") || strings.Contains(b.Command, "approve") {
		t.Errorf("the plan has %+v", b)
	}
}

func TestWhatAPlanSays(t *testing.T) {
	asked := entry("n1", requested)
	misfit := func(why string) string {
		return "it fits on no other node: " + why + "; `ckecli decommission approve n1 --allow capacity` waives this"
	}
	web := func(edit func(*live.Pod)) fact { return pod("web-1", "n1", edit) }
	port := func(p *live.Pod) { p.HostPorts = []corev1.ContainerPort{{HostPort: 80, Protocol: corev1.ProtocolTCP}} }
	term := []corev1.PodAffinityTerm{{TopologyKey: "zone", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}}}
	zoned := others(func(n *corev1.Node) { n.Labels["zone"] = "east" })
	avoidsDB := func(p *live.Pod) {
		p.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: term}}
	}
	seeksDB := func(p *live.Pod) {
		p.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: term}}
	}
	spreadsWithDB := func(minDomains int32) func(*live.Pod) {
		return func(p *live.Pod) {
			p.Spread = []corev1.TopologySpreadConstraint{{TopologyKey: "zone", MaxSkew: 1, MinDomains: &minDomains, LabelSelector: term[0].LabelSelector}}
		}
	}
	const unprotected = "reboot: {reboot_command: [cycle], protected_namespaces: {matchLabels: {protected: 'true'}}}"
	shop := func(s *scene) { s.View.Namespaces.Put(&live.Namespace{Name: "shop"}) }
	deletes := given(file(unprotected), shop, replica("web-1", "n1", 1), budget("web", 0), entry("n1", requested, reboot))
	cni := func(s *scene) {
		ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cni", UID: "cni"}}
		ds.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
		s.View.DaemonSets.Put(live.DaemonSetOf(ds))
		pod("cni-1", "n1", func(p *live.Pod) { p.Owner.Kind = "DaemonSet" })(s)
	}
	fresh := func(p *live.Pod) { p.Since = now }
	minReady := func(s *scene) {
		rs := *s.View.ReplicaSets.Get(live.Key{Namespace: "shop", Name: "web"})
		rs.MinReady = time.Minute
		s.View.ReplicaSets.Put(&rs)
	}
	webhook := func(s *scene) {
		s.View.Extensions = []live.Extension{{
			Kind: live.ValidatingWebhook, Name: "policy", Service: live.Key{Namespace: "shop", Name: "web"}, Selector: labels.Everything(), FailsOpen: true,
		}}
	}
	checkMessages(t, planned, []rule{
		{"a taint", given(pod("web-1", "n1"), others(taint("gpu")), asked),
			misfit("3 nodes have the taint gpu, 1 is retiring; add a node without that taint, or tolerate it")},
		{"another tool", given(pod("web-1", "n1"), others(taint("karpenter.sh/disrupted")), asked),
			misfit("3 nodes are being removed by another tool, 1 is retiring; add a node")},
		{"nodes down", given(pod("web-1", "n1"), down("n2", "n3", "n4"), asked), misfit("3 nodes are not Ready, 1 is retiring; bring a node back, or add one")},
		{"cordons", given(pod("web-1", "n1"), others(func(n *corev1.Node) { n.Spec.Unschedulable = true }), asked),
			misfit("3 nodes are cordoned, 1 is retiring; uncordon a node, or add one")},
		{"maxPods", given(pod("web-1", "n1"), others(func(n *corev1.Node) {
			n.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
		}), asked),
			misfit("3 nodes have too many pods, 1 is retiring; add a node, or raise the kubelets' maxPods")},
		{"a port", given(web(port), pod("db-2", "n2", port), pod("db-3", "n3", port), pod("db-4", "n4", port), asked),
			misfit("3 nodes have host port 80/TCP in use, 1 is retiring; add a node, or run fewer pods on that port")},
		{"no zones", given(web(seeksDB), pod("db-2", "n2"), asked), misfit("3 nodes lack the label zone, 1 is retiring; label a node, or add one")},
		{"anti-affinity", given(zoned, web(avoidsDB), pod("db-2", "n2"), asked),
			misfit("3 nodes would break its anti-affinity by zone, 1 is retiring; add a node with another value of zone, or make the rule a preference")},
		{"another's anti-affinity", given(zoned, pod("db-1", "n1"), pod("web-2", "n2", avoidsDB), asked),
			misfit("3 nodes would break another pod's anti-affinity by zone, 1 is retiring; add a node with another value of zone, or make the rule a preference")},
		{"affinity", given(zoned, web(seeksDB), asked),
			misfit("3 nodes lack the pods that its affinity by zone asks for, 1 is retiring; make room beside those pods, or make the rule a preference")},
		{"minDomains", given(zoned, web(spreadsWithDB(2)), pod("db-2", "n2"), pod("db-3", "n3"), asked),
			misfit("3 nodes would break its spread by zone, 1 is retiring; add a node with another value of zone, or lower minDomains")},
		{"maxSkew", given(zoned, labelled("n4", "zone", "west"), node("n4", taint("gpu")), web(spreadsWithDB(1)), pod("db-2", "n2"), pod("db-3", "n3"), asked),
			misfit("2 nodes would break its spread by zone, 1 has the taint gpu, 1 is retiring; add a node where there are the fewest of these pods, or raise maxSkew")},
		{"a volume elsewhere", given(web(claimsData), localVolume("n9"), asked),
			misfit("3 nodes cannot reach its volume, 1 is retiring; add a node where the volume is, or move the data")},
		{"a local volume", given(replica("web-1", "n1", 2, claimsData), localVolume("n1"), entry("n1", requested, allowing(cked.ReasonLocalVolume))),
			"a replica stays Pending, as its claim is bound to a volume on the node | once the node is gone, delete the claim and create it again, and it starts with no data | kubectl -n shop delete pvc data --wait=false"},
		{"a starved budget", given(replica("web-1", "n1", 2), replica("web-2", "", 2, claimsData, func(p *live.Pod) { p.Ready = false }), localVolume("n9"), budget("web", 1), asked),
			"it lets 1 of 10 pods be out, and shop/web-2 will stay Pending; get those pods running first, or relax the budget"},
		{"a machine that is off", given(pod("web-1", "n1"), down("n1"), asked, func(s *scene) { s.State.Entries[0].PoweredOff = cked.NotReadySpellOf(s.View.Node("n1")) }),
			"the machine is off, so Kubernetes deletes it"},
		{"a daemon to restart", given(file("reboot: {reboot_command: [cycle], restart_on_delete_daemonsets: true}"), cni, entry("n1", requested, reboot)),
			"its DaemonSet is updated OnDelete, so it goes last; no PodDisruptionBudget is in the way"},
		{"a replica that is new", given(replica("web-1", "n1", 3), replica("web-2", "n2", 3, fresh), replica("web-3", "n2", 3, fresh), minReady,
			entry("n1", requested, func(e *cked.Entry) {
				e.Baselines = []cked.Baseline{{WorkloadRef: cked.WorkloadRef{Kind: cked.KindReplicaSet, ObjectName: cked.ObjectName{Namespace: "shop", Name: "web"}, UID: "web"}, Ready: 3}}
			})), "it has no PodDisruptionBudget, so at most 1 of its 3 replicas may be out at once; " +
			"waiting for a replacement to have been Ready for its minReadySeconds of 60; `ckecli decommission approve n1 --allow recovery` waives this"},
		{"a pod to skip that has a budget", given(web(func(p *live.Pod) { p.Labels["cluster.x-k8s.io/drain"] = "skip" }), budget("web", 1), asked),
			"it has the label cluster.x-k8s.io/drain=skip, but a PodDisruptionBudget selects it, so it goes last; PodDisruptionBudget shop/web has room"},
		{"a lax budget", given(replica("web-1", "n1", 1), budget("web", 1), asked),
			"PodDisruptionBudget shop/web lets all its Ready replicas go | have that budget keep one replica, and run a second replica on another node"},
		{"another's surge", given(pod("web-1", "n1", func(p *live.Pod) {
			p.Owner.Kind, p.Labels[live.HashLabel], p.Annotations = "Deployment", "1", map[string]string{live.SurgedAnnotation: live.SurgeMark{State: "other"}.String()}
		}), asked), "another cked installation has surged this pod, and has yet to evict it or hand it back to its ReplicaSet"},
		{"a delete", deletes, "it is deleted, as its namespace is not protected"},
		{"its outage", deletes, "its pods are deleted past their PodDisruptionBudget, as its namespace is not protected | have protected_namespaces select that namespace"},
		{"no budget", given(settings("drain: {without_pdb: evict}"), replica("web-1", "n1", 1), asked),
			"it has no PodDisruptionBudget, and drain.without_pdb is evict | add one, or set drain.without_pdb: protect"},
		{"a webhook", given(replica("web-1", "n1", 1), webhook, asked),
			"it is the last endpoint of ValidatingWebhookConfiguration policy, so requests will pass it unchecked | give Service shop/web an endpoint on another node first"},
	})
}

func TestWhatAPreviewOfATaintSays(t *testing.T) {
	tainted := file("nodes: [{hostname: n1, taints: [{key: gpu, effect: NoExecute}]}, {hostname: n2}, {hostname: n3}, {hostname: n4}]")
	withheld := given(tainted, pod("web-1", "n1"), pod("db-1", "n1", claimsData), localVolume("n1"))
	checkMessages(t, previewed, []rule{
		{"applied", given(tainted, pod("web-1", "n1")), "- pod shop/web-1, which the taint gpu:NoExecute deletes"},
		{"withheld", withheld, "the taint gpu:NoExecute waits for pod shop/db-1: it has a volume that cannot leave this node"},
		{"later", withheld, "once it is applied, the taint gpu:NoExecute deletes pod shop/web-1"},
	})
}
