package capacity

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/test/testcluster"
)

var (
	seeds     = flag.Uint64("seeds", 8, "how many random clusters to compare with the scheduler")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first of them")
)

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

// outcome is what the model and the scheduler made of one retirement.
type outcome string

const (
	bothFit    outcome = "both fit"
	bothRefuse outcome = "both refuse"
	// cautious is a refusal of pods that the scheduler placed.
	cautious outcome = "only the scheduler fits"
	// packedTighter is a fit that the scheduler missed by its own earlier choices.
	packedTighter outcome = "only the model fits"
)

func TestVerdictsAgreeWithTheScheduler(t *testing.T) {
	count := map[outcome]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSketch(seed)
			r := newRig(t, s)
			// Retired nodes stay cordoned, so each verdict meets a tighter cluster than the last.
			for _, i := range s.Perm(len(s.nodes)) {
				view := r.view()
				if len(view.PodsOn(nodeName(i))) == 0 {
					continue
				}
				o := r.retire(view, nodeName(i))
				count[o]++
				if o != bothFit {
					break
				}
			}
		})
	}
	t.Logf("%d clusters: %v", *seeds, count)
	if count[bothFit] == 0 || count[bothRefuse] == 0 {
		t.Error("they must agree on at least one fit and one refusal, or a model with only one answer would pass")
	}
	// The scheduler breaks ties at random, which makes about one verdict in fifty differ. Two more
	// than a twentieth are allowed, so that unlucky ties do not fail a short run.
	differing := count[cautious] + count[packedTighter]
	total := differing + count[bothFit] + count[bothRefuse]
	if allowed := 2 + total/20; differing > allowed {
		t.Errorf("the model and the scheduler differ on %d of %d verdicts, and may on %d", differing, total, allowed)
	}
}

func TestTheSpreadRemedyReleasesTheScheduler(t *testing.T) {
	for want, options := range map[outcome][]spreadOption{bothRefuse: nil, bothFit: {honorTaints}} {
		t.Run(string(want), func(t *testing.T) {
			web := application{name: "web", replicas: 9, options: []podOption{spreads(host, options...)}}
			r := newRig(t, &sketch{nodes: make([][]nodeOption, 3), apps: []application{web}})
			if got := r.retire(r.view(), nodeName(0)); got != want {
				t.Errorf("the outcome is %q", got)
			}
		})
	}
}

func TestAttachLimitsAgreeWithTheScheduler(t *testing.T) {
	for want, limit := range map[outcome]int32{bothRefuse: 1, bothFit: 2} {
		t.Run(string(want), func(t *testing.T) {
			// Each node has the pods of one volume, and two of them share the one that moves.
			s := &sketch{attachLimit: limit, nodes: [][]nodeOption{{labelled(zone, "east")}, {labelled(zone, "east")}}}
			for i, name := range []string{"web", "db"} {
				bound := func(p *corev1.Pod) { p.Spec.NodeName = nodeName(i) }
				s.apps = append(s.apps, application{name: name, replicas: 2, volumeZone: "east", csi: true, options: []podOption{mounts(name), bound}})
			}
			r := newRig(t, s)
			for _, pod := range r.templates {
				pod.Spec.NodeName = ""
			}
			if got := r.retire(r.view(), nodeName(0)); got != want {
				t.Errorf("the outcome is %q", got)
			}
		})
	}
}

// rig plays the controllers' part on a real control plane, one pod at a time, so that each answer
// of the scheduler is final.
type rig struct {
	*testcluster.Cluster
	t *testing.T
	// templates holds each pod as it was submitted.
	templates map[string]*corev1.Pod
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func newRig(t *testing.T, s *sketch) *rig {
	r := &rig{testcluster.Lease(t), t, map[string]*corev1.Pod{}}
	w := newWorld()
	var machines []testcluster.Machine
	for i, options := range s.nodes {
		w.nodes(nodeName(i), options...)
		n := w.view.Node(nodeName(i))
		machines = append(machines, testcluster.Machine{Name: n.Name, Labels: n.Labels, Taints: n.Spec.Taints, Allocatable: n.Status.Allocatable})
		if s.attachLimit > 0 {
			_, err := r.Client.StorageV1().CSINodes().Create(t.Context(), newCSINode(n.Name, s.attachLimit), metav1.CreateOptions{})
			r.check(err)
		}
	}
	r.check(r.AddNodes(t.Context(), machines...))
	for _, app := range s.apps {
		if app.volumeZone != "" {
			r.addVolume(app)
		}
		for i := range app.replicas {
			pod := newPod(app.name, fmt.Sprintf("%s-%d", app.name, i))
			pod.Namespace, pod.Labels[live.HashLabel] = r.Namespace, fmt.Sprint(i/3)
			for _, option := range app.options {
				option(pod)
			}
			r.templates[pod.Name] = pod
			r.schedule(pod)
		}
	}
	return r
}

func (r *rig) addVolume(app application) {
	claim, source := app.name, corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}}
	if app.csi {
		source = csiSource(claim)
	}
	ctx, core := r.t.Context(), r.Client.CoreV1()
	name, size := r.Namespace+"-"+claim, corev1.ResourceList{"storage": resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	_, err := core.PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, NodeAffinity: &corev1.VolumeNodeAffinity{Required: nodesWhere(zone, "In", app.volumeZone)},
			PersistentVolumeSource: source,
		},
	}, metav1.CreateOptions{})
	r.check(err)
	claims := core.PersistentVolumeClaims(r.Namespace)
	_, err = claims.Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: claim},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}, metav1.CreateOptions{})
	r.check(err)
	testcluster.Eventually(r.t, "the claim to be bound", func() error {
		pvc, err := claims.Get(ctx, claim, metav1.GetOptions{})
		if err == nil && pvc.Status.Phase != corev1.ClaimBound {
			return fmt.Errorf("it is %s", pvc.Status.Phase)
		}
		return err
	})
}

// schedule submits a pod. If no node takes it, it is deleted, and the scheduler's message is returned.
func (r *rig) schedule(template *corev1.Pod) (refusal string) {
	ctx, pods := r.t.Context(), r.Client.CoreV1().Pods(r.Namespace)
	_, err := pods.Create(ctx, template, metav1.CreateOptions{})
	r.check(err)
	testcluster.Eventually(r.t, "the scheduler's answer for "+template.Name, func() error {
		pod, err := pods.Get(ctx, template.Name, metav1.GetOptions{})
		if err != nil || pod.Spec.NodeName != "" {
			return err
		}
		for _, c := range pod.Status.Conditions {
			if c.Reason == corev1.PodReasonUnschedulable {
				refusal = c.Message
				return nil
			}
		}
		return fmt.Errorf("its conditions are %v", pod.Status.Conditions)
	})
	if refusal != "" {
		r.remove(template.Name)
	}
	return refusal
}

func (r *rig) remove(names ...string) {
	for _, name := range names {
		r.check(r.Client.CoreV1().Pods(r.Namespace).Delete(r.t.Context(), name, *metav1.NewDeleteOptions(0)))
	}
}

func (r *rig) view() *live.View {
	ctx, core, view := r.t.Context(), r.Client.CoreV1(), live.NewView()
	nodes, err := core.Nodes().List(ctx, metav1.ListOptions{})
	r.check(err)
	for i := range nodes.Items {
		view.Nodes.Put(live.NodeOf(&nodes.Items[i]))
	}
	volumes, err := core.PersistentVolumes().List(ctx, metav1.ListOptions{})
	r.check(err)
	for i := range volumes.Items {
		view.Volumes.Put(live.VolumeOf(&volumes.Items[i]))
	}
	limits, err := r.Client.StorageV1().CSINodes().List(ctx, metav1.ListOptions{})
	r.check(err)
	for i := range limits.Items {
		view.CSINodes.Put(live.CSINodeOf(&limits.Items[i]))
	}
	testcluster.Eventually(r.t, "every pod to run", func() error {
		pods, err := core.Pods(r.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for i := range pods.Items {
			if pod := &pods.Items[i]; pod.Status.Phase != corev1.PodRunning {
				return fmt.Errorf("%s is %s", pod.Name, pod.Status.Phase)
			}
			view.Pods.Put(live.PodOf(&pods.Items[i]))
		}
		return nil
	})
	return view
}

// cordon cordons and taints a node, and returns once the scheduler has seen that.
func (r *rig) cordon(name string) {
	ctx, nodes := r.t.Context(), r.Client.CoreV1().Nodes()
	r.check(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		n, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			cordon(n)
			n.Spec.Taints = append(n.Spec.Taints, retiringTaint)
			_, err = nodes.Update(ctx, n, metav1.UpdateOptions{})
		}
		return err
	}))
	// The probe fits nowhere, and the scheduler's message counts the cordoned nodes.
	probe := newPod("probe", "probe")
	probe.Namespace = r.Namespace
	cpu("1000")(probe)
	shut := slices.DeleteFunc(slices.Clone(r.view().AllNodes()), func(n *corev1.Node) bool { return !n.Spec.Unschedulable })
	testcluster.Eventually(r.t, "the scheduler to see the cordon", func() error {
		if refusal := r.schedule(probe); !strings.Contains(refusal, fmt.Sprint(len(shut), " node(s) were unschedulable")) {
			return fmt.Errorf("it says %q", refusal)
		}
		return nil
	})
}

// retire asks the model about a node, and then empties it and lets the scheduler place its pods.
func (r *rig) retire(view *live.View, name string) outcome {
	misfits := place(New(view, among(name)), name)
	var waiting, placed []string
	for _, pod := range view.PodsOn(name) {
		waiting = append(waiting, pod.Name)
	}
	r.cordon(name)
	r.remove(waiting...)
	for before := -1; before < len(placed); {
		before = len(placed)
		waiting = slices.DeleteFunc(waiting, func(pod string) bool {
			if r.schedule(r.templates[pod]) != "" {
				return false
			}
			placed = append(placed, pod)
			return true
		})
	}
	// One misfit must not hide that the model was wrong about another pod.
	if slices.ContainsFunc(waiting, func(pod string) bool { return !slices.Contains(namesOf(misfits), pod) }) {
		r.remove(placed...)
		r.replay(view, name)
	}
	switch {
	case len(misfits) == 0 && len(waiting) == 0:
		return bothFit
	case len(misfits) == 0:
		r.t.Logf("the scheduler left %v Pending", waiting)
		return packedTighter
	case len(waiting) == 0:
		r.t.Logf("the scheduler placed %s, of which the model says: %s", misfits[0].Pod.Name, misfits[0].Why)
		return cautious
	}
	return bothRefuse
}

// replay moves the pods as the model did, and fails unless the scheduler finds a node for each in its turn.
func (r *rig) replay(view *live.View, name string) {
	m := New(view, among(name))
	m.load()
	m.admit(m.byName[name], view.PodsOn(name))
	m.seatAll(m.byName[name], view.PodsOn(name))
	for _, s := range m.seats {
		pod := r.templates[s.tenant.pod.Name].DeepCopy()
		if refusal := r.schedule(pod); refusal != "" {
			r.t.Fatalf("the model put %s on %s, but no node could take it: %s", pod.Name, s.node.object.Name, refusal)
		}
		r.remove(pod.Name)
		pod.Spec.NodeName = s.node.object.Name
		r.schedule(pod)
	}
}
