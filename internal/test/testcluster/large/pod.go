package large

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Pod returns one of a node's pods. slot is below PodsPerNode.
func (c Cluster) Pod(node, slot int) *corev1.Pod {
	a := daemon(slot)
	if slot >= daemonsPerNode {
		a = c.appOn(node, slot-daemonsPerNode)
	}
	owner, template := a.owner(), a.template()
	pod := &corev1.Pod{ObjectMeta: meta("Pod", a.namespace, fmt.Sprintf("%s-%05d", owner.Name, node)), Spec: template.Spec}
	pod.Labels, pod.Annotations = template.Labels, template.Annotations
	pod.OwnerReferences, pod.ManagedFields, pod.Spec.NodeName = []metav1.OwnerReference{owner}, managedFields, NodeName(node)
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, StartTime: &created, QOSClass: corev1.PodQOSBurstable,
		HostIP: nodeAddress(node), PodIP: nodeAddress(node),
	}
	for _, kind := range []corev1.PodConditionType{
		corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled,
	} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: created})
	}
	for _, container := range pod.Spec.Containers {
		id := digest(pod.Name + container.Name)
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, ImageID: container.Image + "@sha256:" + id, ContainerID: "containerd://" + id,
			Ready: true, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: created}},
		})
	}
	return pod
}

// template has a main container and a sidecar. One app in ten keeps its pods apart.
func (a app) template() corev1.PodTemplateSpec {
	tolerate := func(key string) corev1.Toleration {
		return corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))}
	}
	t := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{
				nameLabel: a.name, "app.kubernetes.io/version": "1.24.3", "app.kubernetes.io/part-of": a.namespace, "app.kubernetes.io/managed-by": "Helm",
			},
			Annotations: map[string]string{"checksum/config": digest(a.name), "prometheus.io/scrape": "true", "prometheus.io/port": "8080"},
		},
		Spec: corev1.PodSpec{
			Containers:         []corev1.Container{a.container("main", 100*(1+a.number%10), 256*(1+a.number%7)), a.container("proxy", 50, 64)},
			ServiceAccountName: a.name, SchedulerName: corev1.DefaultSchedulerName,
			NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
			Tolerations:  []corev1.Toleration{tolerate(corev1.TaintNodeNotReady), tolerate(corev1.TaintNodeUnreachable)},
			Volumes: []corev1.Volume{
				{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: a.name}}}},
				{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			},
		},
	}
	if a.hash == "" {
		return t
	}
	t.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = a.hash
	if a.number%10 == 0 {
		t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: a.selector()}},
		}}
	}
	return t
}

func (a app) container(name string, milliCPU, mebibytes int) corev1.Container {
	memory := *resource.NewQuantity(int64(mebibytes)<<20, resource.BinarySI)
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromString(name)}}}
	return corev1.Container{
		Name: name, Image: "registry.example.com/apps/" + a.name + "-" + name + ":1.24.3",
		Args: []string{"--config=/etc/app/config.yml", "--log-format=json"}, Env: environment,
		Ports: []corev1.ContainerPort{{Name: name, ContainerPort: 8080}}, ReadinessProbe: probe, LivenessProbe: probe,
		VolumeMounts: []corev1.VolumeMount{{Name: "config", MountPath: "/etc/app"}, {Name: "scratch", MountPath: "/tmp"}},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI), corev1.ResourceMemory: memory},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: memory},
		},
	}
}

var environment = func() []corev1.EnvVar {
	vars := make([]corev1.EnvVar, 12)
	for i := range vars {
		vars[i] = corev1.EnvVar{Name: fmt.Sprint("UPSTREAM_URL_", i), Value: fmt.Sprintf("https://service-%d.example.com/api", i)}
	}
	return vars
}()

// managedFields stand for those of a controller and a kubelet, which make up about half of a pod.
var managedFields = func() []metav1.ManagedFieldsEntry {
	entry := func(manager, subresource string, fields int) metav1.ManagedFieldsEntry {
		names := make([]string, fields)
		for i := range names {
			names[i] = fmt.Sprintf(`"f:managedField%03d":{}`, i)
		}
		return metav1.ManagedFieldsEntry{
			Manager: manager, Subresource: subresource, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", Time: &created,
			FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1("{" + strings.Join(names, ",") + "}"),
		}
	}
	return []metav1.ManagedFieldsEntry{entry("kube-controller-manager", "", 130), entry("kubelet", "status", 35)}
}()
